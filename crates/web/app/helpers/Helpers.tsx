// The helpers that work for a bot, each under the one that started it.

import { useState } from "react";
import { api, type Bot, type Helper, useResource } from "../api";
import { Doing } from "../chat/QuietLine";
import { Button, counted, Empty, formatDuration, formatMoney, formatWhen, Notice } from "../ui";
import { Buttons, Facts, Fold, Items, Tag, type Tone } from "../ui/Items";
import { Loaded } from "../ui/Loaded";
import { LongText } from "../ui/LongText";
import { Section } from "../ui/Section";
import { useAction } from "../ui/useAction";
import { useNow } from "../ui/useNow";
import { HelperTimeline } from "./HelperTimeline";
import "./Helpers.css";

const MOST_SHOWN = 100;

const STATES: Record<Helper["state"], [string, Tone]> = {
  running: ["Working", "accent"],
  done: ["Done", "success"],
  failed: ["Failed", "danger"],
  stopped: ["Stopped", "plain"],
};

export default function Helpers({ bot }: { bot: Bot }) {
  // Each helper is a conversation of its own.
  const helpers = useResource(bot.id, () => api.helpers(bot.conversation_id, MOST_SHOWN), "all");
  return (
    <Section title="Helpers">
      <Loaded from={helpers}>
        {(all) => {
          const ids = new Set(all.map(({ id }) => id));
          const tops = all.filter((helper) => !ids.has(helper.parent_id));
          return all.length > 0 ? (
            <>
              <Family label="Helpers" helpers={tops} all={all} />
              {all.length === MOST_SHOWN && <p className="muted">Older ones are not shown.</p>}
            </>
          ) : (
            <Empty icon="helpers" title="No helpers yet">
              {bot.name} hands long or heavy work to helpers, and stays free to chat meanwhile.
            </Empty>
          );
        }}
      </Loaded>
    </Section>
  );
}

function Family({ label, helpers, all }: { label: string; helpers: Helper[]; all: Helper[] }) {
  return (
    <Items label={label}>
      {helpers.map((helper) => {
        const own = all.filter(({ parent_id }) => parent_id === helper.id);
        return (
          <li key={helper.id} className="helper">
            <About helper={helper} />
            {own.length > 0 && (
              <Family label={`Helpers of ${helper.title}`} helpers={own} all={all} />
            )}
          </li>
        );
      })}
    </Items>
  );
}

function About({ helper }: { helper: Helper }) {
  const { id, title, state, started_at, ended_at, result, latest_call: call } = helper;
  const [open, setOpen] = useState(false);
  const { error, run } = useAction();
  const running = state === "running";
  const now = useNow(running ? 1000 : undefined);
  const [words, tone] = STATES[state];
  return (
    <>
      <p className="item-title">
        <b dir="auto">{title}</b> <Tag tone={tone}>{words}</Tag>
      </p>
      <Facts>
        {helper.routine_id ? "routine" : helper.kind}
        {formatWhen(started_at)}
        {formatDuration((ended_at ? Date.parse(ended_at) : now) - Date.parse(started_at))}
        {counted(helper.steps, "step")}
        {formatMoney(helper.cost)}
      </Facts>
      {running && call && (
        <p className="helper-call">
          <span className="spinner-ring" />
          <span className="truncate">
            <Doing call={call} />
          </span>
        </p>
      )}
      {helper.task !== title && (
        <Fold title="The whole task">
          <LongText text={helper.task} />
        </Fold>
      )}
      {result && <LongText text={result} lines={4} />}
      <Buttons of={title}>
        <Button variant="quiet" onClick={() => setOpen(true)}>
          Timeline
        </Button>
        {running && (
          <Button
            variant="quiet"
            onClick={({ currentTarget }) => {
              // This button goes with the helper's work.
              currentTarget.parentElement?.querySelector("button")?.focus();
              run(() => api.stop(id));
            }}
          >
            Stop
          </Button>
        )}
      </Buttons>
      {error && <Notice tone="danger">{error}</Notice>}
      {open && <HelperTimeline id={id} onClose={() => setOpen(false)} />}
    </>
  );
}
