// What makes a bot: its name, avatar, instructions and model.

import { api, type Bot, useResource } from "../api";
import { Avatar, Field, Input, Select, Textarea } from "../ui";
import { Row } from "../ui/Section";
import "./bots.css";

export type Traits = Pick<Bot, "name" | "avatar" | "instructions" | "model">;

const AVATARS = ["🦉", "🦊", "🐙", "🤖", "🌱", "📚", "🧭", "🎨", "💼", "🚀"];

/** The newest symbol, so that typing an emoji replaces the one before. */
function lastSymbol(text: string): string {
  return [...new Intl.Segmenter().segment(text.trim())].at(-1)?.segment ?? "";
}

interface Props {
  traits: Traits;
  onChange: (change: Partial<Traits>) => void;
}

export function BotFields({ traits, onChange }: Props) {
  const models = useResource("models", api.models).data ?? [];
  return (
    <>
      <div className="bot-identity">
        <Avatar bot={traits} size={68} />
        <Field label="Name">
          <Input
            required
            maxLength={100}
            autoComplete="off"
            value={traits.name}
            onChange={(event) => onChange({ name: event.target.value })}
          />
        </Field>
      </div>
      <Field label="Avatar" hint="Pick one, or type any emoji.">
        <Row>
          <Input
            className="bot-avatar"
            autoComplete="off"
            value={traits.avatar}
            onFocus={(event) => event.target.select()}
            onChange={(event) => onChange({ avatar: lastSymbol(event.target.value) })}
          />
          {AVATARS.map((avatar) => (
            <button
              key={avatar}
              type="button"
              className="bot-avatar"
              aria-pressed={avatar === traits.avatar}
              onClick={() => onChange({ avatar })}
            >
              {avatar}
            </button>
          ))}
        </Row>
      </Field>
      <Field
        label="Instructions"
        hint="What it is for and how to work, as you would tell a colleague."
      >
        <Textarea
          rows={8}
          value={traits.instructions}
          onChange={(event) => onChange({ instructions: event.target.value })}
        />
      </Field>
      <Field label="Model" hint="Change the main one in Settings, and add others in wakeful.toml.">
        <Select
          className="bot-model"
          value={traits.model}
          onChange={(event) => onChange({ model: event.target.value })}
        >
          {!models.some(({ name }) => name === traits.model) && <option>{traits.model}</option>}
          {models.map(({ name, description }) => (
            <option key={name} value={name}>
              {name}: {description}
            </option>
          ))}
        </Select>
      </Field>
    </>
  );
}
