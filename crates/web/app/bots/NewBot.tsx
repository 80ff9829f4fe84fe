// Makes a bot, starting from a template.

import { useState } from "react";
import { api, refreshBots, type Template, useBots, useResource } from "../api";
import { Avatar, Button, href, Notice, navigate, Page } from "../ui";
import { Choices } from "../ui/Choices";
import { Loaded } from "../ui/Loaded";
import { Section, Stack } from "../ui/Section";
import { useAction } from "../ui/useAction";
import { BotFields, type Traits } from "./BotFields";

const BLANK: Template = {
  id: "blank",
  name: "From scratch",
  avatar: "✏️",
  summary: "Write its instructions yourself.",
  instructions: "",
};

export default function NewBot() {
  const templates = useResource("templates", api.templates);
  return (
    <Page title="New bot">
      <Loaded from={templates}>{(all) => <NewBotForm templates={[...all, BLANK]} />}</Loaded>
    </Page>
  );
}

/** `name`, or `name` with the first number that no bot has. */
function freeName(name: string, taken: string[]): string {
  let free = name;
  for (let n = 2; taken.includes(free.toLowerCase()); n++) free = `${name} ${n}`;
  return free;
}

function NewBotForm({ templates }: { templates: Template[] }) {
  const { bots = [] } = useBots();
  const [taken] = useState(() => bots.map(({ name }) => name.toLowerCase()));
  const [id, setId] = useState(templates[0]?.id);
  // What was typed outlasts a change of template.
  const [typed, setTyped] = useState<Partial<Traits>>({});
  const { busy, error, run } = useAction();

  const template = templates.find((each) => each.id === id) ?? BLANK;
  const traits: Traits = {
    name: template === BLANK ? "" : freeName(template.name, taken),
    avatar: template === BLANK ? "" : template.avatar,
    instructions: template.instructions,
    model: "main",
    ...typed,
  };

  async function create() {
    const bot = await api.addBot({ ...traits, introduce: true });
    await refreshBots();
    navigate(href.chat(bot.id), { replace: true });
  }

  return (
    <Stack onSubmit={() => run(create)}>
      <div className="bot-templates">
        <Choices
          label="Template"
          look="tiles"
          value={id}
          onChange={setId}
          options={templates.map((each) => [each.id, <Tile key={each.id} template={each} />])}
        />
      </div>
      <Section title="Make it yours">
        <BotFields traits={traits} onChange={(change) => setTyped({ ...typed, ...change })} />
      </Section>
      <div className="bot-create">
        {error && <Notice tone="danger">{error}</Notice>}
        <Button type="submit" variant="primary" busy={busy}>
          Create bot
        </Button>
      </div>
    </Stack>
  );
}

function Tile({ template }: { template: Template }) {
  return (
    <>
      <Avatar bot={template} />
      <span>
        {template.name} <small>{template.summary}</small>
      </span>
    </>
  );
}
