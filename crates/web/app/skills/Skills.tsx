// The skills that all bots share.

import { useRef, useState } from "react";
import { api, reloadAll, type Skill, useResource } from "../api";
import { Button, counted, Empty, IconButton, Input, Notice, Switch } from "../ui";
import { Items, Tag } from "../ui/Items";
import { Loaded } from "../ui/Loaded";
import { Section, Stack, Toolbar } from "../ui/Section";
import { useAction } from "../ui/useAction";
import { useSettled } from "../ui/useSettled";
import { addFolder, type Outcome } from "./folder";
import { SkillForm } from "./SkillForm";
import { SkillSheet } from "./SkillSheet";
import "./Skills.css";

export default function Skills() {
  const [typed, setTyped] = useState("");
  const [removed, setRemoved] = useState(false);
  const [writing, setWriting] = useState(false);
  const [open, setOpen] = useState<string>();
  const filter = { q: useSettled(typed.trim()), removed };
  const skills = useResource(JSON.stringify(filter), () => api.skills(filter), "all");

  const picker = useRef<HTMLInputElement>(null);
  const [outcome, setOutcome] = useState<Outcome>();
  const { busy, run } = useAction();
  async function add(files: File[]) {
    setOutcome(undefined);
    setOutcome(await addFolder(files));
    reloadAll();
  }

  return (
    <>
      <Stack>
        <Toolbar>
          <Input
            type="search"
            aria-label="Search skills"
            placeholder="Search skills"
            maxLength={200}
            value={typed}
            onChange={(event) => setTyped(event.target.value)}
          />
          <Button variant="primary" icon="plus" onClick={() => setWriting(true)}>
            Write
          </Button>
        </Toolbar>
        <Switch label="Show removed ones" checked={removed} onChange={setRemoved} />
      </Stack>
      <input
        ref={picker}
        type="file"
        hidden
        {...{ webkitdirectory: "" }}
        onChange={({ target }) => {
          const files = [...(target.files ?? [])];
          target.value = "";
          run(() => add(files));
        }}
      />
      {outcome && <Report outcome={outcome} onClose={() => setOutcome(undefined)} />}
      <Section
        title={removed ? "Removed skills" : "Skills"}
        actions={
          <Button icon="folder" busy={busy} onClick={() => picker.current?.click()}>
            Add from a folder
          </Button>
        }
      >
        <Loaded from={skills}>
          {(found) =>
            found.length > 0 ? (
              <Items label="Skills">
                {found.map((skill) => (
                  <SkillRow key={skill.name} skill={skill} onOpen={() => setOpen(skill.name)} />
                ))}
              </Items>
            ) : filter.q || removed ? (
              <p className="muted">Nothing found.</p>
            ) : (
              <Empty icon="file" title="No skills yet">
                A skill tells all of your bots how to do one kind of job. Write one, add a folder of
                them, or ask a bot to save what it has just done.
              </Empty>
            )
          }
        </Loaded>
      </Section>
      {writing && <SkillForm onClose={() => setWriting(false)} />}
      {open && <SkillSheet name={open} onClose={() => setOpen(undefined)} />}
    </>
  );
}

function SkillRow({ skill, onOpen }: { skill: Skill; onOpen(): void }) {
  return (
    <li className="skill">
      <p className="item-title">
        <button type="button" onClick={onOpen}>
          /{skill.name}
        </button>
        {skill.manual && <Tag>Only on request</Tag>}
      </p>
      <p className="two-lines muted" dir="auto">
        {skill.description}
      </p>
    </li>
  );
}

function Report({ outcome: { added, failures }, onClose }: { outcome: Outcome; onClose(): void }) {
  return (
    <Notice
      tone={failures.length > 0 ? "warning" : "success"}
      action={<IconButton icon="close" label="Dismiss" onClick={onClose} />}
    >
      <p>
        Added {counted(added, "skill")}.{" "}
        {failures.length > 0 && `${failures.length} could not be added:`}
      </p>
      {failures.length > 0 && (
        <ul className="skill-failures" aria-label="Failures">
          {failures.map(({ folder, reason }) => (
            <li key={folder}>
              <b>{folder}</b>: {reason}
            </li>
          ))}
        </ul>
      )}
    </Notice>
  );
}
