// A turn's tool calls and cache misses, folded into one line that opens its timeline.

import type { CallSummary, Turn } from "../api";
import { counted, formatDuration, Icon } from "../ui";

const DOING: Record<string, string> = {
  shell: "Running",
  read_file: "Reading",
  write_file: "Writing",
  edit_file: "Editing",
  start_helper: "Handing off",
};

const ENDINGS: Record<string, string> = {
  interrupted: "interrupted",
  stopped: "stopped",
  out_of_steps: "out of steps",
  out_of_time: "out of time",
  out_of_tokens: "out of tokens",
  repeating: "went in circles",
  refused: "refused",
  failed: "failed",
};

export function QuietLine({ turn, onOpen }: { turn: Turn; onOpen(id: number): void }) {
  const call = turn.ended_at ? undefined : turn.latest_call;
  return (
    <button
      type="button"
      className="quiet-line"
      title="Show the steps"
      onClick={() => onOpen(turn.id)}
    >
      {turn.ended_at ? (
        <Icon name={turn.calls > 0 ? "terminal" : "info"} size={15} />
      ) : (
        <span className="spinner-ring" />
      )}
      <span className="truncate">{call ? <Doing call={call} /> : summary(turn)}</span>
      <Icon name="chevron-right" size={14} />
    </button>
  );
}

export function Doing({ call }: { call: CallSummary }) {
  return (
    <>
      {DOING[call.tool] ?? `Using ${call.tool}`} {call.summary && <code>{call.summary}</code>}…
    </>
  );
}

function summary({ calls, cache_misses, started_at, ended_at, exit }: Turn) {
  const took = ended_at && formatDuration(Date.parse(ended_at) - Date.parse(started_at));
  const missed = cache_misses > 0 && "cache missed";
  return [calls > 0 && counted(calls, "step"), took, exit && ENDINGS[exit], missed]
    .filter(Boolean)
    .join(" · ");
}
