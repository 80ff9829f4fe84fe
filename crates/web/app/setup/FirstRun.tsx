// The first screen: a model that is proven to work, and then a first bot.

import { api, type Bot } from "../api";
import { Button, Notice } from "../ui";
import { Section } from "../ui/Section";
import { useAction } from "../ui/useAction";
import { MainModel } from "./MainModel";
import "./FirstRun.css";

export default function FirstRun({ onDone }: { onDone: (bot: Bot) => void }) {
  const { busy, error, run } = useAction();

  async function start() {
    const [template] = await api.templates();
    const { name = "Assistant", avatar, instructions } = template ?? {};
    const bot = await api.addBot({ name, avatar, instructions, introduce: true });
    onDone(bot);
  }

  return (
    <main className="first-run">
      <div className="first-run-column">
        <div className="first-run-welcome">
          <img src="/icon.svg" alt="" width="64" height="64" />
          <h1>Welcome to Wakeful</h1>
          <p className="muted">
            Your bots work while you are away, and text you when there is something to say. All they
            need is a model to think with.
          </p>
        </div>
        <Section title="Your model">
          <MainModel
            next={
              <>
                {error && <Notice tone="danger">{error}</Notice>}
                <Button variant="primary" busy={busy} onClick={() => run(start)}>
                  Meet your first bot
                </Button>
              </>
            }
          />
        </Section>
      </div>
    </main>
  );
}
