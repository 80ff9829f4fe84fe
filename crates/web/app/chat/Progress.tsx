// What the bot has in hand, above the composer: its to-do list, and its helpers.

import type { Bot, Conversation } from "../api";
import { counted, href, Icon } from "../ui";
import "./Progress.css";

const STATES = { open: "To do", doing: "In progress", done: "Done" };

export function Progress({ bot, conversation }: { bot: Bot; conversation: Conversation }) {
  const { todo, helpers } = conversation;
  const done = todo.filter(({ state }) => state === "done").length;
  const current = todo.find(({ state }) => state === "doing");
  return (
    <>
      {helpers > 0 && (
        <a className="quiet-line helpers-line" href={href.panel(bot.id, "helpers")}>
          <span className="spinner-ring" />
          {counted(helpers, "helper")} working
          <Icon name="chevron-right" size={14} />
        </a>
      )}
      {todo.length > 0 && (
        <details className="todo">
          <summary>
            <Icon name="list" size={16} />
            <b>
              To-do: {done} of {todo.length} done
            </b>
            <span className="truncate">{current?.text}</span>
            <Icon name="chevron-up" size={16} />
          </summary>
          {/* biome-ignore lint/a11y/noNoninteractiveTabindex: a long list scrolls */}
          <ol aria-label="To-do list" tabIndex={0}>
            {todo.map(({ text, state }, place) => (
              <li key={place} data-state={state}>
                <span className="todo-mark" role="img" aria-label={STATES[state]}>
                  {state === "done" && <Icon name="check" size={12} />}
                </span>
                <span dir="auto">{text}</span>
              </li>
            ))}
          </ol>
        </details>
      )}
    </>
  );
}
