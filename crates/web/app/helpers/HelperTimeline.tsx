// All that a helper did. It has more than one turn if it waited for something.

import { api, useResource } from "../api";
import { TurnSteps } from "../timeline/Timeline";
import { Sheet } from "../ui";
import { Loaded } from "../ui/Loaded";
import { Stack } from "../ui/Section";

export function HelperTimeline({ id, onClose }: { id: string; onClose(): void }) {
  const turns = useResource(id, () => api.turns(id), id);
  return (
    <Sheet title="The helper's timeline" onClose={onClose}>
      <Stack>
        <Loaded from={turns}>
          {(all) =>
            all.length > 0 ? (
              all.map((turn) => <TurnSteps key={turn.id} conversationId={id} turnId={turn.id} />)
            ) : (
              <p className="muted">It has taken no steps.</p>
            )
          }
        </Loaded>
      </Stack>
    </Sheet>
  );
}
