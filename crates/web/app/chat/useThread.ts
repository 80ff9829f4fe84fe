// Ties a thread to the server's events, to the outbox, and to whether anyone is looking.

import { useEffect, useMemo, useState, useSyncExternalStore } from "react";
import { api, onChanged, onPreview } from "../api";
import { settle, useOutbox } from "./outbox";
import { Thread } from "./thread";

export function useThread(id: string) {
  const [thread] = useState(() => new Thread(id));
  const view = useSyncExternalStore(thread.subscribe, thread.snapshot);
  const { conversation, messages, news } = view;
  const seen = conversation?.last_seq ?? 0;

  useEffect(() => {
    thread.sync();
    const stops = [
      onChanged((changed) => (changed ?? id) === id && thread.sync()),
      onPreview((preview) => preview.conversation_id === id && thread.showPreview(preview.text)),
    ];
    return () => {
      for (const stop of stops) stop();
    };
  }, [thread, id]);

  // The message can arrive before its receipt, and the receipt before the message.
  const letters = useOutbox();
  const unsent = useMemo(() => {
    const arrived = new Set(
      [...messages, ...news].filter(({ role }) => role === "user").map((message) => message.id),
    );
    return letters.filter(
      (letter) =>
        letter.conversationId === id && !arrived.has(letter.id) && (letter.seq ?? seen + 1) > seen,
    );
  }, [letters, messages, news, id, seen]);

  useEffect(() => {
    if (!letters.some((letter) => letter.conversationId === id && letter.seq !== undefined)) return;
    settle(id, seen);
    if (letters.some((letter) => letter.conversationId === id && (letter.seq ?? 0) > seen))
      thread.sync();
  }, [letters, thread, id, seen]);

  // A window that is merely open on some desk must not keep the phone from ringing.
  const visible = useSyncExternalStore(onAttention, () => !document.hidden && document.hasFocus());
  useEffect(() => {
    if (!visible || !conversation || conversation.read_seq >= conversation.last_seq) return;
    // The next catch-up tries again.
    api.markRead(id, conversation.last_seq).catch(() => {});
  }, [visible, conversation, id]);

  return { thread, view, unsent };
}

function onAttention(listener: () => void) {
  const stop = new AbortController();
  for (const name of ["visibilitychange", "focus", "blur"])
    addEventListener(name, listener, { signal: stop.signal });
  return () => stop.abort();
}
