// One skill: its instructions, files and history, and what can be done with it.

import { useState } from "react";
import {
  api,
  reloadAll,
  type Skill,
  skillFileUrl,
  useBots,
  useResource,
  type WholeSkill,
} from "../api";
import { Text } from "../chat/Text";
import { Button, confirm, formatDateTime, formatSize, Notice, Sheet } from "../ui";
import { Buttons, Facts, Fold, Items, Tag } from "../ui/Items";
import { Loaded } from "../ui/Loaded";
import { LongText } from "../ui/LongText";
import { Row, Section, Stack } from "../ui/Section";
import { useAction } from "../ui/useAction";
import { SkillForm } from "./SkillForm";

export function SkillSheet({ name, onClose }: { name: string; onClose(): void }) {
  const loaded = useResource(
    name,
    async () => {
      const versions = await api.skillVersions(name);
      return { versions, skill: versions[0]?.removed ? undefined : await api.skill(name) };
    },
    "all",
  );
  const [editing, setEditing] = useState(false);
  const { error, run } = useAction();
  const change = (job: () => Promise<unknown>) => run(() => job().then(reloadAll));

  async function erase() {
    const agreed = await confirm({
      title: `Erase /${name}?`,
      text: "All of its versions and files are deleted. This cannot be undone.",
      action: "Erase",
      danger: true,
    });
    if (agreed) await api.removeSkill(name, true).then(onClose);
  }

  return (
    <Sheet title={`/${name}`} onClose={onClose}>
      <Stack>
        <Loaded from={loaded}>
          {({ skill, versions }) => (
            <>
              {skill ? (
                <p dir="auto">{skill.description}</p>
              ) : (
                <Notice>This skill is removed, and no bot can use it.</Notice>
              )}
              <Row>
                {skill && (
                  <Button icon="edit" onClick={() => setEditing(true)}>
                    Edit
                  </Button>
                )}
                {versions[0]?.undo_to != null && (
                  <Button icon="reply" onClick={() => change(() => api.undoSkill(name))}>
                    {skill ? "Undo" : "Bring it back"}
                  </Button>
                )}
                <Button
                  icon="trash"
                  onClick={() => change(skill ? () => api.removeSkill(name, false) : erase)}
                >
                  {skill ? "Remove" : "Erase…"}
                </Button>
              </Row>
              {error && <Notice tone="danger">{error}</Notice>}
              {skill && <Contents skill={skill} />}
              <Section title="History">
                <Items label="Versions">
                  {versions.map((each, place) => (
                    <Version
                      key={each.version}
                      skill={each}
                      isLatest={place === 0}
                      onRestore={() => change(() => api.restoreSkill(name, each.version))}
                    />
                  ))}
                </Items>
              </Section>
              {editing && skill && <SkillForm skill={skill} onClose={() => setEditing(false)} />}
            </>
          )}
        </Loaded>
      </Stack>
    </Sheet>
  );
}

function Contents({ skill: { name, instructions, files } }: { skill: WholeSkill }) {
  return (
    <>
      <Section title="Instructions">
        {instructions ? <Text text={instructions} /> : <p className="muted">It has none.</p>}
      </Section>
      {files.length > 0 && (
        <Section title="Files">
          <ul className="skill-files">
            {files.map(({ path, size }) => (
              <li key={path}>
                <a href={skillFileUrl(name, path)} download>
                  {path}
                </a>
                <span className="muted">{formatSize(size)}</span>
              </li>
            ))}
          </ul>
        </Section>
      )}
    </>
  );
}

interface VersionProps {
  skill: Skill;
  isLatest: boolean;
  onRestore(): void;
}

function Version({ skill, isLatest, onRestore }: VersionProps) {
  const { name, version, removed, restores, note } = skill;
  const writer = useBots().bots?.find((bot) => bot.id === skill.bot_id);
  return (
    <li>
      <p className="item-title">
        <b>Version {version}</b>
        {removed ? <Tag>Removed</Tag> : isLatest && <Tag tone="success">In use</Tag>}
      </p>
      <Facts>
        {formatDateTime(skill.at)}
        {skill.author === "owner" ? "by you" : `by ${writer?.name ?? "a bot"}`}
        {restores && `brought back version ${restores}`}
        {note}
      </Facts>
      {!removed && !isLatest && (
        <Fold title="Its SKILL.md">
          <OldText name={name} version={version} />
          <Buttons of={`Version ${version}`}>
            <Button variant="quiet" onClick={onRestore}>
              Restore this version
            </Button>
          </Buttons>
        </Fold>
      )}
    </li>
  );
}

function OldText({ name, version }: { name: string; version: number }) {
  const old = useResource(`${name} ${version}`, () => api.skill(name, version));
  return <Loaded from={old}>{({ text }) => <LongText text={text} />}</Loaded>;
}
