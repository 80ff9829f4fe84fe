// What the model is sent with each call, and the messages that are held back from the owner.

import { api, type Bot, useResource, type Context as Window } from "../api";
import { post } from "../chat/outbox";
import { Text } from "../chat/Text";
import { Button, counted, formatDateTime, formatTime, href, navigate } from "../ui";
import { Gauge } from "../ui/Gauge";
import { Facts, Fold, Items, Tag } from "../ui/Items";
import { Loaded } from "../ui/Loaded";
import { LongText } from "../ui/LongText";
import { Row, Section } from "../ui/Section";
import { useNow } from "../ui/useNow";
import "./Context.css";

export default function Context({ bot }: { bot: Bot }) {
  const id = bot.conversation_id;
  const context = useResource(id, () => api.context(id), id);
  return (
    <Loaded from={context}>
      {(context) => (
        <>
          <Fullness bot={bot} context={context} />
          <Cache until={context.warm_until} />
          <Section title="Summary">
            {context.summary ? (
              <Text text={context.summary} />
            ) : (
              <p className="muted">Nothing has been summarized yet.</p>
            )}
          </Section>
          <Held messages={context.held} />
          <SystemText context={context} />
        </>
      )}
    </Loaded>
  );
}

function Fullness({ bot, context: { tokens, room } }: { bot: Bot; context: Window }) {
  async function compact() {
    await post({ conversationId: bot.conversation_id, text: "/compact" });
    navigate(href.chat(bot.id));
  }
  return (
    <Section title="Context window">
      <p className="muted">
        <strong className="context-size">{tokens.toLocaleString()}</strong>{" "}
        {room
          ? `of ${room.toLocaleString()} tokens (${Math.round((100 * tokens) / room)}%)`
          : "tokens"}
      </p>
      {room && <Gauge used={tokens} of={room} />}
      <p className="field-hint">
        Before it fills, {bot.name} saves what is worth keeping and a summary takes the place of the
        older messages. Your chat keeps them all.
      </p>
      {!bot.archived && (
        <Row>
          <Button onClick={compact}>Summarize now</Button>
        </Row>
      )}
    </Section>
  );
}

function Cache({ until }: { until?: string | null }) {
  const now = useNow(until ? 1000 : undefined);
  const warm = until && Date.parse(until) > now;
  return (
    <Section title="Cache">
      <p className="field-hint">
        <Tag tone={warm ? "success" : "plain"}>{warm ? "Warm" : "Cold"}</Tag>{" "}
        {warm
          ? `Until ${formatTime(until)}, the provider should read this context from its cache, which is faster and cheaper.`
          : "The next call reads the whole context afresh. Typing in the chat warms the cache."}
      </p>
    </Section>
  );
}

function Held({ messages }: { messages: Window["held"] }) {
  return (
    <Section title="Held messages">
      {messages.length > 0 ? (
        <Items label="Held messages">
          {messages.map(({ text, at, for_digest }, place) => (
            <li key={place}>
              <Text text={text} />
              <Facts>
                {formatDateTime(at)}
                {for_digest ? "waits for the daily digest" : "waits for the end of quiet hours"}
              </Facts>
            </li>
          ))}
        </Items>
      ) : (
        <p className="muted">Nothing waits for the daily digest or the end of quiet hours.</p>
      )}
    </Section>
  );
}

function SystemText({ context: { sections, tools, prompt_version } }: { context: Window }) {
  const title = (name: string, size: string) => (
    <>
      <b>{name}</b> <span className="muted">{size}</span>
    </>
  );
  return (
    <Section title="System text">
      <p className="field-hint">
        {sections.length > 0
          ? `As it was when this window opened. Later changes reach the bot as notes, which keeps the cache. The built-in prompts are at version ${prompt_version}.`
          : "It is put together at the first message."}
      </p>
      {sections.length > 0 && (
        <div className="system-text">
          {sections.map(({ name, text }) => (
            <Fold key={name} title={title(name, counted(text.length, "character"))}>
              <LongText text={text} lines={100} />
            </Fold>
          ))}
          <Fold title={title("tools", counted(tools.length, "definition"))}>
            <LongText text={tools.join(", ")} />
          </Fold>
        </div>
      )}
    </Section>
  );
}
