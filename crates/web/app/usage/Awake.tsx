// A lane for each bot and one for the computer, filled where it was awake.

import { useState } from "react";
import { type AwakeSpan, api, type Bot, useResource } from "../api";
import { formatDay, formatDuration, formatTime, formatWhen } from "../ui";
import { Choices } from "../ui/Choices";
import { Loaded } from "../ui/Loaded";
import { Section } from "../ui/Section";
import { useNow } from "../ui/useNow";

const HOUR_MS = 3_600_000;
const PERIODS: [hours: number, name: string][] = [
  [1, "Hour"],
  [24, "Day"],
  [24 * 7, "Week"],
  [24 * 30, "Month"],
];

export function Awake({ bots }: { bots: Bot[] }) {
  const [hours, setHours] = useState(24);
  const awake = useResource(`awake/${hours}`, () => api.awake(hours), "all");
  const end = Math.max(useNow(10_000), Date.now());
  const start = end - hours * HOUR_MS;
  const format = hours > 24 ? formatDay : formatTime;

  const period = (
    <Choices
      label="Period awake"
      look="strip"
      options={PERIODS}
      value={hours}
      onChange={setHours}
    />
  );
  return (
    <Section title="Awake" actions={period}>
      <Loaded from={awake}>
        {(spans) => (
          <>
            <ul className="lanes">
              {[{ id: undefined, name: "The computer", archived: false }, ...bots].map((owner) => {
                const own = spans.filter((span) => (span.bot_id ?? undefined) === owner.id);
                if (owner.archived && own.length === 0) return null;
                return (
                  <Lane
                    key={owner.id ?? ""}
                    name={owner.name}
                    spans={own}
                    start={start}
                    end={end}
                  />
                );
              })}
            </ul>
            <div className="axis" aria-hidden="true">
              <span>{format(start)}</span>
              <span>{format((start + end) / 2)}</span>
              <span>Now</span>
            </div>
          </>
        )}
      </Loaded>
    </Section>
  );
}

interface LaneProps {
  name: string;
  spans: AwakeSpan[];
  start: number;
  end: number;
}

function Lane({ name, spans, start, end }: LaneProps) {
  const clamp = (time: number) => Math.min(Math.max(time, start), end);
  const times = spans.map(({ from, to }) => ({
    from: clamp(Date.parse(from)),
    to: to ? clamp(Date.parse(to)) : end,
  }));
  const total = times.reduce((sum, { from, to }) => sum + to - from, 0);
  // One path holds any number of spans. Its stroke keeps the briefest one visible.
  const x = (time: number) => ((1000 * (time - start)) / (end - start)).toFixed(2);
  const outline = times.map(({ from, to }) => `M${x(from)} 0H${x(to)}V1H${x(from)}z`).join("");
  const latest = Math.max(...times.map(({ to }) => to));

  return (
    <li>
      <span className="truncate">{name}</span>
      <span className="muted">
        {times.length === 0
          ? "Asleep throughout"
          : `${formatDuration(total)}, ${spans.some(({ to }) => !to) ? "awake now" : `until ${formatWhen(latest)}`}`}
      </span>
      <svg viewBox="0 0 1000 1" preserveAspectRatio="none" aria-hidden="true">
        <path d={outline} />
      </svg>
    </li>
  );
}
