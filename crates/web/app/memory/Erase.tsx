// Asks before a memory is erased, and then clears this device of its words too.

import { useState } from "react";
import { flushSync } from "react-dom";
import { api, type Memory, reloadAll, useResource } from "../api";
import { dropQuotes } from "../chat/draft";
import { gist } from "../chat/lex";
import { closeNotifications } from "../shell/pwa";
import { Button, Dialog, Notice, Switch } from "../ui";
import { focusPage } from "../ui/Items";
import { Stack } from "../ui/Section";
import { useAction } from "../ui/useAction";

export function Erase({ memory, onClose }: { memory: Memory; onClose(): void }) {
  const { conversation_id: conversationId, message_seq: seq } = memory.source;
  const { data: source } = useResource(memory.id, async () =>
    conversationId && seq ? api.message(conversationId, seq) : undefined,
  );
  const [withSource, setWithSource] = useState(false);
  const { busy, error, run } = useAction();

  async function erase() {
    await api.eraseMemory(memory.id, withSource);
    dropQuotes();
    closeNotifications();
    reloadAll();
    flushSync(onClose);
    focusPage();
  }

  const actions = (
    <>
      <Button onClick={onClose}>Cancel</Button>
      <Button variant="danger" busy={busy} onClick={() => run(erase)}>
        Erase
      </Button>
    </>
  );
  return (
    <Dialog title="Erase this memory?" actions={actions} onClose={onClose}>
      <Stack>
        <blockquote className="erased-words" dir="auto">
          {memory.text}
        </blockquote>
        <p>
          It is deleted, and these words are taken out of the messages, timelines and summaries of
          all your bots. This cannot be undone.
        </p>
        <p className="field-hint">
          The same fact in other words stays. So do files, and whatever a model's provider has kept.
        </p>
        {source && (
          <Switch
            label="Also erase my message that it came from"
            hint={`“${gist(source.text)}”`}
            checked={withSource}
            onChange={setWithSource}
          />
        )}
        {error && <Notice tone="danger">{error}</Notice>}
      </Stack>
    </Dialog>
  );
}
