// What a bot did in one turn: the totals, and every step. It follows a turn that is still running.

import { api, type Timeline as Steps, type Turn, useResource } from "../api";
import { formatDuration, formatMoney, formatTokens, Notice, Sheet } from "../ui";
import { Figures, formatCacheShare } from "../ui/Figures";
import { Loaded } from "../ui/Loaded";
import { Stack } from "../ui/Section";
import { useNow } from "../ui/useNow";
import { StepRow } from "./StepRow";
import "./Timeline.css";

const ENDINGS: Record<NonNullable<Turn["exit"]>, string> = {
  done: "",
  interrupted: "Your next message interrupted this turn.",
  stopped: "This turn was stopped.",
  out_of_steps: "This turn ended at its limit of steps.",
  out_of_time: "This turn ended at its limit of time.",
  out_of_tokens: "This turn ended at its limit of tokens.",
  repeating: "This turn was ended because it kept repeating itself.",
  refused: "The model refused to go on.",
  failed: "This turn failed. Its last steps say why.",
};

interface Props {
  conversationId: string;
  turnId: number;
}

export default function Timeline({ onClose, ...turn }: Props & { onClose: () => void }) {
  return (
    <Sheet title="Timeline" onClose={onClose}>
      <Stack>
        <TurnSteps {...turn} />
      </Stack>
    </Sheet>
  );
}

export function TurnSteps({ conversationId, turnId }: Props) {
  const timeline = useResource(
    `${conversationId}/${turnId}`,
    () => api.timeline(conversationId, turnId),
    conversationId,
  );
  return (
    <Loaded from={timeline}>
      {({ turn, steps }) => (
        <>
          <Totals turn={turn} steps={steps} />
          {!turn.ended_at && <Notice>This turn is not over. Steps appear as they happen.</Notice>}
          {turn.exit && ENDINGS[turn.exit] && <Notice>{ENDINGS[turn.exit]}</Notice>}
          <ol className="steps" aria-label="Steps">
            {steps.map((step, index) => (
              <StepRow key={index} step={step} />
            ))}
          </ol>
        </>
      )}
    </Loaded>
  );
}

function Totals({ turn, steps }: Steps) {
  const now = useNow(turn.ended_at ? undefined : 1000);
  const end = turn.ended_at ? Date.parse(turn.ended_at) : now;
  const total = (kind: "input" | "cached" | "output") =>
    steps.reduce((sum, step) => sum + (step.tokens?.[kind] ?? 0), 0);
  return (
    <Figures
      figures={{
        Time: formatDuration(end - Date.parse(turn.started_at)),
        "Tool calls": turn.calls.toLocaleString(),
        Cost: formatMoney(turn.cost),
        "Tokens in": formatTokens(total("input")),
        "From cache": formatCacheShare({ input: total("input"), cached: total("cached") }),
        "Tokens out": formatTokens(total("output")),
      }}
    />
  );
}
