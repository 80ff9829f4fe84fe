// Writes a SKILL.md, or edits one.

import { useState } from "react";
import { api, reloadAll, type WholeSkill } from "../api";
import { CODE, Field, Input, Sheet, Textarea } from "../ui";
import { Save } from "../ui/Save";
import { Stack } from "../ui/Section";
import { useAction } from "../ui/useAction";

const BLANK = "---\nname: \ndescription: \n---\n\n";
const ADVICE =
  "Bots choose a skill by its description, so say there when to use it. The instructions follow the second line of dashes. A name that is in use gets a new version.";

export function SkillForm({ skill, onClose }: { skill?: WholeSkill; onClose(): void }) {
  const [first] = useState(skill?.text ?? BLANK);
  const [text, setText] = useState(first);
  const [note, setNote] = useState("");
  const { busy, error, run } = useAction();

  async function save() {
    await api.saveSkill({ text, note, name: skill?.name });
    reloadAll();
    onClose();
  }

  return (
    <Sheet
      title={skill ? `Edit /${skill.name}` : "New skill"}
      unsaved={text !== first}
      onClose={onClose}
    >
      <Stack onSubmit={() => run(save)}>
        <Field
          label="SKILL.md"
          hint={skill ? "Another name makes a new skill, without this one's files." : ADVICE}
        >
          <Textarea
            {...CODE}
            required
            data-autofocus
            rows={14}
            value={text}
            onChange={(event) => setText(event.target.value)}
          />
        </Field>
        {skill && (
          <Field label="What changed">
            <Input
              placeholder="Optional, for its history"
              maxLength={300}
              value={note}
              onChange={(event) => setNote(event.target.value)}
            />
          </Field>
        )}
        <Save busy={busy} error={error} />
      </Stack>
    </Sheet>
  );
}
