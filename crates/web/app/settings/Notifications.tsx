// Turns Web Push on or off for this device, or says what stands in its way.

import { api, type Device, explain, type Resource } from "../api";
import { Notice, Switch } from "../ui";
import { useAction } from "../ui/useAction";

function obstacle(): string | undefined {
  if (!isSecureContext) {
    return "Browsers allow notifications only over https. Reach Wakeful through a reverse proxy or a tailnet that provides it.";
  }
  if (!("PushManager" in window && "Notification" in window && "serviceWorker" in navigator)) {
    // Only Safari has `standalone`, and it is false in a tab.
    return "standalone" in navigator && !navigator.standalone
      ? "On an iPhone or iPad, first install the app: tap Share, then Add to Home Screen, and open it from there."
      : "This browser cannot receive notifications. Try another one, outside a private window.";
  }
  if (Notification.permission === "denied") {
    return "Notifications are blocked for this site. Allow them in the browser's site settings, then reload.";
  }
  return undefined;
}

async function forgetSubscription() {
  const worker = await navigator.serviceWorker.getRegistration();
  await (await worker?.pushManager.getSubscription())?.unsubscribe();
}

async function turnOn() {
  // First of all, because browsers ask only as the direct result of a tap.
  if ((await Notification.requestPermission()) !== "granted") {
    throw new Error("Notifications were not allowed, so they stay off.");
  }
  const { public_key } = await api.pushKey();
  // An older subscription may be for another server's key.
  await forgetSubscription();
  // Without a worker, `ready` would wait for ever.
  await navigator.serviceWorker.register("/sw.js");
  const { pushManager } = await navigator.serviceWorker.ready;
  const subscription = await pushManager
    .subscribe({ userVisibleOnly: true, applicationServerKey: public_key })
    .catch((error) => {
      throw new Error(
        `The browser could not reach its push service (${explain(error)}). Check that push is on in its settings, then try again.`,
      );
    });
  await api.subscribe(subscription.toJSON());
}

async function turnOff() {
  await api.unsubscribe();
  await forgetSubscription();
}

export function Notifications({ devices }: { devices: Resource<Device[]> }) {
  const { busy, error, run } = useAction();
  const blocked = obstacle();
  const subscribed = devices.data?.some(({ current, push }) => current && push) ?? false;

  async function change(on: boolean) {
    await (on ? turnOn() : turnOff());
    await devices.reload();
  }

  return (
    <>
      <Switch
        label="Notify this device"
        hint={blocked ?? "When a bot writes to you and its chat is not open."}
        checked={!blocked && subscribed && Notification.permission === "granted"}
        disabled={Boolean(blocked)}
        onChange={(on) => busy || run(() => change(on))}
      />
      {error && <Notice tone="danger">{error}</Notice>}
    </>
  );
}
