// The page's side of being installed: the service worker, updates, and the count of what is unread.

import { useEffect, useState } from "react";
import { type Bot, connection, onConnection } from "../api";
import { navigate } from "../ui";

/** Browsers have one only on HTTPS and on loopback. The app works without. */
const workers = navigator.serviceWorker as ServiceWorkerContainer | undefined;
const ignore = () => {};

export function startWorker() {
  workers?.addEventListener("message", (event) => navigate(event.data.open));
  workers?.register("/sw.js").catch(ignore);
}

/** Whether the server now has another version of the app. An upgrade always breaks the connection. */
export function useOutdated(): boolean {
  const [outdated, setOutdated] = useState(false);
  useEffect(() => {
    async function check() {
      const script = document.querySelector("script")?.getAttribute("src") ?? "";
      const response = await fetch("/");
      if (!response.ok || (await response.text()).includes(script)) return;
      setOutdated(true);
      await (await workers?.getRegistration())?.update();
    }
    return onConnection(() => connection() === "online" && check().catch(ignore));
  }, []);
  return outdated;
}

/** Those of some bots, or all. */
export async function closeNotifications(botIds?: string[]) {
  const registration = await workers?.getRegistration().catch(ignore);
  for (const notification of (await registration?.getNotifications?.().catch(ignore)) ?? []) {
    if (botIds?.includes(notification.tag) ?? true) notification.close();
  }
}

/** Keeps the title, the app's badge and its notifications in step with what is unread. */
export function useUnread(bots: Bot[] | undefined, title: string | undefined) {
  const unread = bots?.reduce((sum, bot) => sum + (bot.archived ? 0 : bot.unread), 0) ?? 0;
  const read = bots?.flatMap((bot) => (bot.unread ? [] : [bot.id])).join() ?? "";
  useEffect(() => {
    const count = unread ? `(${unread > 99 ? "99+" : unread}) ` : "";
    document.title = `${count}${title ? `${title} · ` : ""}Wakeful`;
    navigator.setAppBadge?.(unread).catch(ignore);
  }, [unread, title]);
  useEffect(() => void closeNotifications(read.split(",")), [read]);
}
