// Everything that the owner says goes through here. It is stored on this device under its own id, and
// sent in order until the server has it. The server ignores a repeated id, so any tab may send it again.

import { useSyncExternalStore } from "react";
import { type Answer, ApiError, api, connection, explain, onChanged, type Quote } from "../api";
import { shelf } from "./shelf";

const FIRST_RETRY_MS = 1000;
const LAST_RETRY_MS = 15_000;
/** A request that makes no progress for this long is given up, and made again. */
const STALL_MS = 60_000;

export interface Letter {
  conversationId: string;
  text: string;
  files?: File[];
  replyTo?: Quote;
  answer?: Answer;
  /** Makes `text` a reaction to this message. */
  reactsTo?: number;
}

export interface Unsent extends Letter {
  id: string;
  at: number;
  /** The ids of the files that the server already has. */
  uploaded: string[];
  /** Why the server said no. It is not sent again unless the owner asks. */
  refusal?: string;
  /** Why it is waiting to be sent again. `server` is false if there was no answer at all. */
  delay?: { reason: string; server: boolean };
  /** Set once the server has it. It stays on the page until the conversation has caught up. */
  seq?: number;
  /** The share of its files that is uploaded. */
  progress?: number;
  /** The browser would not store it, so it lasts only as long as this page. */
  fragile?: boolean;
}

let letters: Unsent[] = [];
/** Ids that are sent or discarded, so that late news from another tab cannot bring one back. */
const finished = new Set<string>();
const sending = new Set<string>();
const listeners = new Set<() => void>();
const stored = shelf<Unsent>("outbox");
const tabs = new BroadcastChannel("outbox");
let retryTimer: number | undefined;
let failures = 0;

export const useOutbox = () => useSyncExternalStore(subscribe, () => letters);

/** Shows the letter at once, and resolves when it is stored. */
export async function post(letter: Letter) {
  const at = Math.max(Date.now(), (letters.at(-1)?.at ?? 0) + 1);
  const unsent = { ...letter, id: randomId(), at, uploaded: [] };
  show(unsent.id, unsent);
  await stored.put(unsent.id, unsent).then(
    () => tabs.postMessage([unsent.id, unsent]),
    () => note(unsent.id, { fragile: true }),
  );
  flush();
}

export async function retry(id: string) {
  // A refusal may have been over a file that the server no longer has.
  await save(id, find(id)?.refusal ? { refusal: undefined, uploaded: [] } : {});
  flush();
}

export async function discard(id: string) {
  show(id, undefined);
  tabs.postMessage([id, undefined]);
  await stored.remove(id).catch(() => {});
  flush();
}

/** Forgets the sent letters that the conversation now shows by itself. */
export function settle(conversationId: string, seen: number) {
  for (const { id, seq, conversationId: owner } of letters) {
    if (owner === conversationId && seq !== undefined && seq <= seen) show(id, undefined);
  }
}

export function startOutbox() {
  tabs.onmessage = ({ data: [id, letter] }: MessageEvent<[string, Unsent | undefined]>) => {
    if (!letter || !finished.has(id)) show(id, letter);
    // The tab that wrote it sends it, unless it is closed first.
    flushIn(LAST_RETRY_MS);
  };
  onChanged((conversationId) => conversationId === undefined && flush());
  flush();
}

async function flush() {
  for (const letter of await stored.all().catch(() => [])) {
    if (!finished.has(letter.id) && !find(letter.id)) show(letter.id, letter);
  }
  if (connection() === "signed-out") return;
  for (const id of new Set(letters.filter(isDue).map((letter) => letter.conversationId))) {
    if (sending.has(id)) continue;
    sending.add(id);
    inOneTab(id, () => drain(id)).finally(() => {
      sending.delete(id);
      if (letters.some(isDue)) flushIn(Math.min(FIRST_RETRY_MS * 2 ** failures, LAST_RETRY_MS));
    });
  }
}

function flushIn(ms: number) {
  clearTimeout(retryTimer);
  retryTimer = window.setTimeout(flush, ms);
}

/** The lock only saves uploading twice, and plain http has none. */
async function inOneTab(name: string, work: () => Promise<void>) {
  if (!navigator.locks) return work();
  await navigator.locks.request(`outbox ${name}`, { ifAvailable: true }, (lock) => lock && work());
}

/** A refused letter is parked and the rest go on. Any other failure holds them all, to keep their order. */
async function drain(conversationId: string) {
  const next = () => letters.find((each) => each.conversationId === conversationId && isDue(each));
  for (let letter = next(); letter; letter = next()) {
    try {
      // Edit and Discard show beside a delay, and could not call back an attempt that is under way.
      if (letter.delay?.server) note(letter.id, { delay: undefined });
      const { seq } = await deliver(letter);
      failures = 0;
      await save(letter.id, { seq: seq ?? 0, delay: undefined });
    } catch (error) {
      if (await isGone(conversationId, error)) {
        await discard(letter.id);
        continue;
      }
      const server = error instanceof ApiError && error.kind === "refused";
      if (server && error.status < 500 && ![408, 429].includes(error.status)) {
        await save(letter.id, { refusal: error.message, delay: undefined, progress: undefined });
        continue;
      }
      failures++;
      return note(letter.id, { delay: { reason: explain(error), server }, progress: undefined });
    }
  }
}

/** Whether the bot was deleted, which leaves no chat to show a refusal in. */
async function isGone(conversationId: string, error: unknown) {
  const notFound = (error: unknown) => error instanceof ApiError && error.status === 404;
  return notFound(error) && api.conversation(conversationId).then(() => false, notFound);
}

async function deliver({ id, conversationId, text, files = [], ...letter }: Unsent) {
  let { uploaded } = letter;
  for (const file of files.slice(uploaded.length)) {
    const kept = await unlessStalled((signal, moved) =>
      api.attach(conversationId, file.name, file, {
        signal,
        onProgress(share) {
          moved();
          note(id, { progress: (uploaded.length + share) / files.length });
        },
      }),
    );
    uploaded = [...uploaded, kept.id];
    await save(id, { uploaded });
  }
  const { reactsTo, answer, replyTo } = letter;
  return unlessStalled(() => {
    if (reactsTo !== undefined)
      return api.react(conversationId, { id, seq: reactsTo, emoji: text });
    if (answer) return api.send(conversationId, { id, answer });
    return api.send(conversationId, { id, text, files: uploaded, reply_to: replyTo?.seq });
  });
}

function unlessStalled<T>(request: (signal: AbortSignal, moved: () => void) => Promise<T>) {
  const stop = new AbortController();
  let timer: number | undefined;
  const moved = () => {
    clearTimeout(timer);
    timer = window.setTimeout(() => stop.abort(), STALL_MS);
  };
  moved();
  return new Promise<T>((resolve, reject) => {
    stop.signal.onabort = () => reject(new ApiError("away", "Wakeful is not answering."));
    request(stop.signal, moved).then(resolve, reject);
  }).finally(() => clearTimeout(timer));
}

/** Changes a letter here, in the other tabs and on disk. */
async function save(id: string, change: Partial<Unsent>) {
  note(id, change);
  const letter = find(id);
  if (letter) tabs.postMessage([id, letter]);
  const kept = letter && letter.seq === undefined ? stored.replace(id, letter) : stored.remove(id);
  // At worst the stored letter is sent again, which changes nothing.
  await kept.catch(() => {});
}

/** Changes a letter on this page alone. */
function note(id: string, change: Partial<Unsent>) {
  const letter = find(id);
  if (letter) show(id, { ...letter, ...change });
}

function show(id: string, letter: Unsent | undefined) {
  if (!letter || letter.seq !== undefined) finished.add(id);
  const others = letters.filter((each) => each.id !== id);
  letters = letter ? [...others, letter].sort((a, b) => a.at - b.at) : others;
  for (const listener of listeners) listener();
}

function subscribe(listener: () => void) {
  listeners.add(listener);
  return () => void listeners.delete(listener);
}

const find = (id: string) => letters.find((letter) => letter.id === id);
const isDue = (letter: Unsent) => letter.seq === undefined && letter.refusal === undefined;

/** `crypto.randomUUID` is missing on plain http. */
function randomId() {
  const bytes = crypto.getRandomValues(new Uint8Array(16));
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

startOutbox();
