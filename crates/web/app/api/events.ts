// The one event stream that the whole app shares. Events are hints and are not replayed, so after
// each connection every listener is told that anything may have changed.

import { connection, onConnection, setConnection } from "./connection";
import { ApiError } from "./error";
import { api } from "./routes";
import type { Changed, Preview } from "./shapes";
import { signal } from "./signal";

/** The server pings every 15 seconds. */
const SILENCE_MS = 35_000;
const FIRST_RETRY_MS = 250;
const LAST_RETRY_MS = 5_000;

const changed = signal<string | undefined>();
const previews = signal<Preview>();

/** Tells of a conversation's id, or of none to reload everything. Returns a function that stops it. */
export const onChanged = changed.listen;
export const onPreview = previews.listen;
/** For a change that the server sends no event about. */
export const reloadAll = () => changed.tell(undefined);

let source: EventSource | undefined;
let timer: number | undefined;
let failures = 0;
const tabs = new BroadcastChannel("events");

function close() {
  source?.close();
  source = undefined;
  clearTimeout(timer);
}

function connectIn(ms: number) {
  clearTimeout(timer);
  timer = window.setTimeout(connect, ms);
}

/** Opens the stream afresh. */
export function connect() {
  close();
  const opened = new EventSource("/v1/events");
  source = opened;
  const on = (name: string, handle?: (data: string) => void) =>
    opened.addEventListener(name, (event) => {
      connectIn(SILENCE_MS);
      handle?.(event.data);
    });
  on("open", () => {
    failures = 0;
    if (!document.hidden) tabs.postMessage("connected");
    setConnection("online");
    changed.tell(undefined);
  });
  on("ping");
  on("changed", (data) => changed.tell((JSON.parse(data) as Changed).conversation_id ?? undefined));
  on("preview", (data) => previews.tell(JSON.parse(data)));
  opened.onerror = lost;
  timer = window.setTimeout(lost, SILENCE_MS);
}

function lost() {
  close();
  connectIn(Math.min(FIRST_RETRY_MS * 2 ** failures++, LAST_RETRY_MS));
  if (failures > 2 && connection() !== "signed-out") setConnection("away");
  // A stream does not say why it failed. An ordinary request does, and notes a 401 by itself.
  api.devices().catch((error) => {
    const stillLost = failures > 0 && connection() !== "signed-out";
    if (stillLost && error instanceof ApiError && error.kind === "away") setConnection("away");
  });
}

/** Keeps the stream open from the first `connect` on. */
export function stayConnected() {
  onConnection(() => connection() === "signed-out" && close());
  addEventListener("online", connect);
  addEventListener("offline", () => connection() === "signed-out" || lost());
  // A phone that slept holds a dead stream, and another tab may have signed in.
  document.addEventListener("visibilitychange", () => document.hidden || connect());
  // A browser allows six connections to a server, so tabs out of sight give way to the newest.
  tabs.onmessage = () => {
    if (document.hidden) close();
    else if (connection() === "signed-out") connect();
  };
}
