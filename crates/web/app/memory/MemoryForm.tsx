// Adds a memory, or changes one.

import { useState } from "react";
import { api, type Memory, reloadAll } from "../api";
import { Dialog, Field, Input, Textarea } from "../ui";
import { Choices } from "../ui/Choices";
import { Save } from "../ui/Save";
import { Stack } from "../ui/Section";
import { useAction } from "../ui/useAction";

interface Props {
  botId: string;
  memory?: Memory;
  onClose(): void;
}

export function MemoryForm({ botId, memory, onClose }: Props) {
  const [kind, setKind] = useState(memory?.kind ?? "profile");
  const [text, setText] = useState(memory?.text ?? "");
  const [importance, setImportance] = useState(String(memory?.importance ?? 5));
  const { busy, error, run } = useAction();

  async function save() {
    const words = { text, importance: Number(importance) };
    if (memory) await api.changeMemory(memory.id, words);
    else await api.addMemory({ ...words, kind, bot_id: botId });
    reloadAll();
    onClose();
  }

  const hint =
    memory &&
    (memory.state === "current"
      ? "The old words stay in the history. To be rid of those, erase it."
      : "Saving it makes it hold again.");
  return (
    <Dialog title={memory ? "Edit the memory" : "Add a memory"} onClose={onClose}>
      <Stack onSubmit={() => run(save)}>
        {!memory && (
          <Choices<Memory["kind"]>
            label="Kind"
            look="strip"
            options={[
              ["profile", "Profile"],
              ["log", "Log"],
              ["note", "Note"],
            ]}
            value={kind}
            onChange={setKind}
          />
        )}
        <Field label="What to remember" hint={hint}>
          <Textarea
            required
            data-autofocus
            rows={4}
            dir="auto"
            value={text}
            onChange={(event) => setText(event.target.value)}
          />
        </Field>
        <Field label="Importance" hint="From 1 to 10. Its score starts there.">
          <Input
            required
            type="number"
            min={1}
            max={10}
            value={importance}
            onChange={(event) => setImportance(event.target.value)}
          />
        </Field>
        <Save busy={busy} error={error} />
      </Stack>
    </Dialog>
  );
}
