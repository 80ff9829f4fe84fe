// A message that is still in the outbox, with what is holding it up.

import { useConnection } from "../api";
import { Button } from "../ui";
import { LocalFiles } from "./Attachments";
import type { Actions } from "./actions";
import { Quoted } from "./MessageRow";
import { discard, retry, type Unsent } from "./outbox";
import { Text } from "./Text";

export function UnsentRow({
  letter,
  continued,
  actions,
}: {
  letter: Unsent;
  continued: boolean;
  actions: Actions;
}) {
  const { id, refusal, delay } = letter;
  const away = useConnection() !== "online";
  const troubled = refusal !== undefined || delay?.server;
  const editable = !letter.answer && letter.reactsTo === undefined && !actions.readOnly;
  return (
    <article
      className={`message message-user ${refusal ? "unsent-refused" : ""}`}
      data-continued={(continued && !troubled) || undefined}
      aria-label="You, not sent yet"
      tabIndex={-1}
    >
      <div className="message-body">
        <div className="bubble">
          {letter.replyTo && <Quoted quote={letter.replyTo} actions={actions} />}
          <Text text={letter.text || (letter.reactsTo ? "Reaction taken back" : "")} />
          <LocalFiles files={letter.files ?? []} />
        </div>
      </div>
      {troubled ? (
        <>
          <p className="message-note unsent-trouble" role="alert">
            {refusal ? `Not sent. ${refusal}` : `Still trying. ${delay?.reason}`}
          </p>
          <div className="unsent-buttons">
            {editable && (
              <Button variant="quiet" onClick={() => actions.edit(letter)}>
                Edit
              </Button>
            )}
            <Button variant="quiet" onClick={() => retry(id)}>
              Retry
            </Button>
            <Button variant="quiet" onClick={() => discard(id)}>
              Discard
            </Button>
          </div>
        </>
      ) : (
        !continued && <p className="message-note">{state(letter, away)}</p>
      )}
    </article>
  );
}

function state({ seq, delay, progress, fragile }: Unsent, away: boolean) {
  if (seq !== undefined) return "Sent";
  if (progress !== undefined) return `Uploading… ${Math.round(progress * 100) || 0}%`;
  if (!delay && !away) return "Sending…";
  return fragile
    ? "Waiting to send. Keep this page open: the browser would not store it."
    : "Waiting to send";
}
