// Tells the server that the owner is writing, so that the cache is warm when the message comes.

import { useRef } from "react";
import { api } from "../api";

const PAUSE_MS = 30_000;

export function useTyping(conversationId: string) {
  const toldAt = useRef(0);
  return (text: string) => {
    // A command needs no model.
    if (/^\s*(\/\S*)?$/.test(text) || Date.now() - toldAt.current < PAUSE_MS) return;
    toldAt.current = Date.now();
    // Without it the reply is only slower.
    api.typing(conversationId).catch(() => {});
  };
}
