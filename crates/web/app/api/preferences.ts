// The owner's preferences. The first browser to sign in supplies the time zone.

import { api } from "./routes";
import type { Preferences } from "./shapes";

/** This device's time zone. */
export const HERE = Intl.DateTimeFormat().resolvedOptions().timeZone;

export async function loadPreferences(): Promise<Preferences> {
  const preferences = await api.preferences();
  if (preferences.is_timezone_chosen) return preferences;
  // The server may not know this zone. Its own then stays.
  return api.changePreferences({ timezone: HERE }).catch(() => preferences);
}
