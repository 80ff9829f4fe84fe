// The hours in which only urgent messages come unasked.

import { useState } from "react";
import { api, HERE, type Preferences } from "../api";
import { Button, Field, Input, Notice, Switch } from "../ui";
import { Row, Stack } from "../ui/Section";
import { useAction } from "../ui/useAction";

type Hours = Preferences["quiet_hours"];

export function QuietHours({ saved, onSaved }: { saved: Hours; onSaved: () => Promise<void> }) {
  const [typed, setTyped] = useState<Partial<Hours>>();
  const [confirmed, setConfirmed] = useState(false);
  const { busy, error, run } = useAction();
  const hours = { ...saved, ...typed };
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
        hint="Bots keep working, but what they send unasked is held until the hours end. Urgent messages and answers to you still come."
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
          {saved.timezone !== HERE && <p className="field-hint">In {saved.timezone} time.</p>}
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
