// Routes live in the hash, so that the server has one page to serve. Plain links navigate.

import { useMemo, useSyncExternalStore } from "react";

export type Route =
  | { page: "home" | "new" | "usage" | "settings" }
  | { page: "chat" | "edit"; botId: string }
  | { page: "files"; path: string };

export const href = {
  home: "#/",
  newBot: "#/new",
  usage: "#/usage",
  settings: "#/settings",
  chat: (botId: string) => `#/bot/${encodeURIComponent(botId)}`,
  edit: (botId: string) => `${href.chat(botId)}/edit`,
  files: (path = "") =>
    ["#/files", ...path.split("/").filter(Boolean).map(encodeURIComponent)].join("/"),
};

function decode(part: string): string {
  try {
    return decodeURIComponent(part);
  } catch {
    return part;
  }
}

function parse(hash: string): Route {
  const [page, ...rest] = hash.split("/").slice(1).filter(Boolean).map(decode);
  if (page === "bot" && rest[0])
    return { page: rest[1] === "edit" ? "edit" : "chat", botId: rest[0] };
  if (page === "files") return { page, path: rest.join("/") };
  if (page === "new" || page === "usage" || page === "settings") return { page };
  return { page: "home" };
}

let replacing = false;

// Each entry in the history remembers the one before it, for `goBack`.
addEventListener("hashchange", (event) => {
  if (!history.state)
    history.replaceState(
      { from: replacing ? undefined : new URL(event.oldURL).hash || href.home },
      "",
    );
  replacing = false;
});

/** With `replace`, the browser's back button skips the page that is left. */
export function navigate(to: string, { replace = false } = {}) {
  if (to === location.hash) return;
  replacing = replace;
  if (replace) location.replace(to);
  else location.hash = to;
}

/** Goes up to `to`, leaving the history as the browser's own back button would. */
export function goBack(to: string) {
  if (history.state?.from === to) history.back();
  else navigate(to, { replace: true });
}

function subscribe(listener: () => void) {
  addEventListener("hashchange", listener);
  return () => removeEventListener("hashchange", listener);
}

export function useRoute(): Route {
  const hash = useSyncExternalStore(subscribe, () => location.hash);
  return useMemo(() => parse(hash), [hash]);
}
