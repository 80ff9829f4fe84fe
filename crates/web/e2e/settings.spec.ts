import { createECDH, randomBytes } from "node:crypto";
import { expect, expectAccessible, test } from "./harness";

test.beforeEach(async ({ page, server }) => {
  await server.addBot("Scout");
  await server.open(page, "#/settings");
});

test("the model can be tested, and a chosen theme outlasts a reload", async ({ page }) => {
  await page.getByRole("button", { name: "Test it" }).click();
  await expect(page.getByText("It works.")).toBeVisible();
  await expect(page.getByText("This model is set in wakeful.toml")).toBeVisible();
  await expectAccessible(page);

  await page.getByRole("radio", { name: "Dark" }).check();
  await page.reload();
  await expect(page.getByRole("radio", { name: "Dark" })).toBeChecked();
  await expect(page.locator("html")).toHaveCSS("color-scheme", "dark");
});

test("the time zone, the digest and quiet hours are kept across a restart", async ({
  page,
  server,
}) => {
  await page.getByRole("switch", { name: "Quiet hours" }).click();
  await page.getByLabel("From", { exact: true }).fill("23:30");
  await page.getByLabel("Until").fill("06:15");
  await page.getByRole("button", { name: "Save hours" }).click();
  await expect(page.getByText("Saved.")).toBeVisible();
  await page.getByLabel("Time zone").selectOption("Asia/Tokyo");
  await page.getByLabel("Daily digest at").fill("18:45");
  await page.getByRole("button", { name: "Save times" }).click();
  await expect(page.getByText("Saved.")).toHaveCount(2);
  await expectAccessible(page);

  await server.restart();
  expect(await server.request("GET", "/v1/preferences")).toMatchObject({
    timezone: "Asia/Tokyo",
    digest_at: "18:45",
    quiet_hours: { enabled: true, from: "23:30", to: "06:15", timezone: "Asia/Tokyo" },
  });
  await page.reload();
  await expect(page.getByLabel("Until")).toHaveValue("06:15");
  await expect(page.getByLabel("Time zone")).toHaveValue("Asia/Tokyo");
});

test("a link signs in another device, and either can be signed out", async ({ page, browser }) => {
  await page.getByRole("button", { name: "Add a device" }).click();
  const link = await page.getByLabel("Sign-in link").inputValue();
  await expectAccessible(page);
  const other = await browser.newPage();
  await other.goto(link);
  await expect(other.getByRole("navigation", { name: "Bots" })).toContainText("Scout");
  await page.keyboard.press("Escape");

  const devices = page.getByRole("region", { name: "Devices" }).getByRole("listitem");
  const agree = page.getByRole("dialog").getByRole("button", { name: "Sign out" });
  await expect(devices).toHaveCount(2);
  await devices.filter({ hasText: "Last seen" }).getByRole("button").click();
  await agree.click();
  await expect(devices).toHaveText([/This device/]);
  await expect(other.getByText("wakeful open")).toBeVisible();
  await other.close();

  await devices.getByRole("button").click();
  await agree.click();
  await expect(page.getByText("wakeful open")).toBeVisible();
  expect(await page.evaluate(async () => (await fetch("/v1/bots")).status)).toBe(401);
});

test.describe("with a service worker", () => {
  test.use({ serviceWorkers: "allow" });

  test("notifications are turned on with the server's key, and off", async ({ page, server }) => {
    const keys = {
      p256dh: createECDH("prime256v1").generateKeys("base64url"),
      auth: randomBytes(16).toString("base64url"),
    };
    // A real subscription would need the browser maker's push service.
    await page.evaluate(
      (subscription) => {
        Object.defineProperty(Notification, "permission", { value: "granted" });
        Notification.requestPermission = async () => "granted";
        PushManager.prototype.getSubscription = async () => null;
        PushManager.prototype.subscribe = async (options) => {
          sessionStorage.serverKey = options?.applicationServerKey;
          return { toJSON: () => subscription } as unknown as PushSubscription;
        };
      },
      { endpoint: `${server.url}/push`, keys },
    );
    const toggle = page.getByRole("switch", { name: "Notify this device" });
    await toggle.click();
    await expect(toggle).toBeChecked();
    await expect(page.getByText("This device · notifications on")).toBeVisible();
    expect(await server.request("GET", "/v1/push")).toEqual({
      public_key: await page.evaluate(() => sessionStorage.serverKey),
    });

    await toggle.click();
    await expect(toggle).not.toBeChecked();
    expect(await server.request("GET", "/v1/devices")).toMatchObject({ items: [{ push: false }] });
  });
});

const OBSTACLES = {
  "over https": "Object.defineProperty(window, 'isSecureContext', { value: false })",
  "Add to Home Screen": "delete window.PushManager; navigator.standalone = false",
  "blocked for this site": "Object.defineProperty(Notification, 'permission', { value: 'denied' })",
};

for (const [words, browserQuirk] of Object.entries(OBSTACLES)) {
  test(`a device that cannot be notified is told why: ${words}`, async ({ page }) => {
    await page.addInitScript(browserQuirk);
    await page.reload();
    const toggle = page.getByRole("switch", { name: "Notify this device" });
    await expect(toggle).toBeDisabled();
    await expect(toggle).toHaveAccessibleDescription(new RegExp(words));
  });
}
