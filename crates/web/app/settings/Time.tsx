// The owner's time zone, and when the daily digest comes.

import { useState } from "react";
import { api, type Preferences } from "../api";
import { Button, Field, Input, Notice } from "../ui";
import { Row, Stack } from "../ui/Section";
import { useAction } from "../ui/useAction";
import { ZoneField } from "../ui/ZoneField";

type Times = Pick<Preferences, "timezone" | "digest_at">;

export function Time({ saved, onSaved }: { saved: Preferences; onSaved: () => Promise<void> }) {
  const [typed, setTyped] = useState<Partial<Times>>();
  const [confirmed, setConfirmed] = useState(false);
  const { busy, error, run } = useAction();
  const { timezone, digest_at } = { ...saved, ...typed };
  const edit = (change: Partial<Times>) => setTyped({ ...typed, ...change });

  async function save() {
    // Quiet hours have a zone of their own, which moves with the owner's.
    const quiet_hours = typed?.timezone ? { ...saved.quiet_hours, timezone } : undefined;
    await api.changePreferences({ ...typed, quiet_hours });
    await onSaved();
    setTyped(undefined);
    setConfirmed(true);
  }

  return (
    <Stack onSubmit={() => run(save)}>
      <p className="field-hint">
        Your bots, quiet hours and the digest go by this time zone. A routine keeps the zone that it
        was made in.
      </p>
      <ZoneField value={timezone} onChange={(timezone) => edit({ timezone })} />
      <Field label="Daily digest at" hint="News that can wait comes then, in one message.">
        <Input
          required
          type="time"
          value={digest_at}
          onChange={(event) => edit({ digest_at: event.target.value })}
        />
      </Field>
      {error && <Notice tone="danger">{error}</Notice>}
      <Row>
        <Button type="submit" busy={busy}>
          Save times
        </Button>
        <span className="field-hint" role="status">
          {confirmed && !typed && "Saved."}
        </span>
      </Row>
    </Stack>
  );
}
