// The hours in which no device is notified.

import { useState } from "react";
import { api, type Preferences } from "../api";
import { Button, Field, Input, Notice, Select, Switch } from "../ui";
import { Row, Stack } from "../ui/Section";
import { useAction } from "../ui/useAction";

type Hours = Preferences["quiet_hours"];

const HERE = Intl.DateTimeFormat().resolvedOptions().timeZone;

export function QuietHours({ saved, onSaved }: { saved: Hours; onSaved: () => Promise<void> }) {
  const [typed, setTyped] = useState<Partial<Hours>>();
  const [confirmed, setConfirmed] = useState(false);
  const { busy, error, run } = useAction();
  const hours = { ...saved, ...typed };
  const zones = new Set([HERE, saved.timezone, "UTC", ...Intl.supportedValuesOf("timeZone")]);
  const edit = (change: Partial<Hours>) => setTyped({ ...typed, ...change });

  async function save(quiet_hours: Hours) {
    await api.changePreferences({ quiet_hours });
    await onSaved();
  }

  async function submit() {
    await save(hours);
    setTyped(undefined);
    setConfirmed(true);
  }

  return (
    <Stack onSubmit={() => run(submit)}>
      <Switch
        label="Quiet hours"
        hint="Bots keep working, and notifications wait until the hours end."
        checked={saved.enabled}
        onChange={(enabled) => run(() => save({ ...saved, enabled }))}
      />
      {saved.enabled && (
        <>
          <Row>
            <Field label="From">
              <Input
                required
                type="time"
                value={hours.from}
                onChange={(event) => edit({ from: event.target.value })}
              />
            </Field>
            <Field label="Until">
              <Input
                required
                type="time"
                value={hours.to}
                onChange={(event) => edit({ to: event.target.value })}
              />
            </Field>
          </Row>
          <Field label="Time zone" hint={hours.timezone !== HERE && `This device is in ${HERE}.`}>
            <Select
              value={hours.timezone}
              onChange={(event) => edit({ timezone: event.target.value })}
            >
              {[...zones].map((zone) => (
                <option key={zone}>{zone}</option>
              ))}
            </Select>
          </Field>
          <Row>
            <Button type="submit" busy={busy}>
              Save hours
            </Button>
            <span className="field-hint" role="status">
              {confirmed && !typed && "Saved."}
            </span>
          </Row>
        </>
      )}
      {error && <Notice tone="danger">{error}</Notice>}
    </Stack>
  );
}
