// Whether the server can be reached, and whether it knows this device.

import { useSyncExternalStore } from "react";

export type Connection = "connecting" | "online" | "away" | "signed-out";

let state: Connection = "connecting";
const listeners = new Set<() => void>();

export const connection = (): Connection => state;

export function setConnection(next: Connection) {
  if (next === state) return;
  state = next;
  for (const listener of [...listeners]) listener();
}

/** Calls `listener` at each change. Returns a function that stops it. */
export function onConnection(listener: () => void): () => void {
  listeners.add(listener);
  return () => void listeners.delete(listener);
}

export const useConnection = (): Connection => useSyncExternalStore(onConnection, connection);
