// A turn's tool calls, folded into one line that opens its timeline.

import type { Turn } from "../api";
import { formatDuration, Icon } from "../ui";

const DOING: Record<string, string> = {
  shell: "Running",
  read_file: "Reading",
  write_file: "Writing",
  edit_file: "Editing",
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
      {turn.ended_at ? <Icon name="terminal" size={15} /> : <span className="spinner-ring" />}
      <span className="truncate">
        {call ? (
          <>
            {DOING[call.tool] ?? `Using ${call.tool}`} {call.summary && <code>{call.summary}</code>}
            …
          </>
        ) : (
          summary(turn)
        )}
      </span>
      <Icon name="chevron-right" size={14} />
    </button>
  );
}

function summary({ calls, started_at, ended_at, exit }: Turn) {
  const took = ended_at && formatDuration(Date.parse(ended_at) - Date.parse(started_at));
  return [calls === 1 ? "1 step" : `${calls} steps`, took, exit && ENDINGS[exit]]
    .filter(Boolean)
    .join(" · ");
}
