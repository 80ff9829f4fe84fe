// What a bot remembers, in its three tiers, for the owner to search, change, export and erase.

import { type ReactNode, useEffect, useState } from "react";
import { api, type Bot, type Memory as Fact, MEMORIES_URL, useResource } from "../api";
import { Button, IconButton, Input, Switch } from "../ui";
import { Gauge } from "../ui/Gauge";
import { Items } from "../ui/Items";
import { Loaded } from "../ui/Loaded";
import { Section, Stack, Toolbar } from "../ui/Section";
import { useSettled } from "../ui/useSettled";
import { MemoryForm } from "./MemoryForm";
import { MemoryRow } from "./MemoryRow";
import "./Memory.css";

const MOST_FACTS = 100;
const MOST_CHARACTERS = 4000;
/** Each request for more shows ten times as many, up to the server's largest page. */
const FIRST_SHOWN = 10;
const MOST_SHOWN = 1000;

export default function Memory({ bot }: { bot: Bot }) {
  const [typed, setTyped] = useState("");
  const [all, setAll] = useState(false);
  const [adding, setAdding] = useState(false);
  const filter = { bot_id: bot.id, q: useSettled(typed.trim()), all };
  return (
    <>
      <Stack>
        <Toolbar>
          <Input
            type="search"
            aria-label="Search memories"
            placeholder="Search memories"
            maxLength={200}
            value={typed}
            onChange={(event) => setTyped(event.target.value)}
          />
          <Button variant="primary" icon="plus" onClick={() => setAdding(true)}>
            Add
          </Button>
          <IconButton
            icon="download"
            label="Export the memories of all bots"
            href={MEMORIES_URL}
            download="memories.json"
          />
        </Toolbar>
        <Switch label="Show replaced and forgotten ones" checked={all} onChange={setAll} />
      </Stack>
      <Tier title="Profile" kind="profile" filter={filter}>
        <p className="field-hint">Lasting facts about you. All of your bots always see them.</p>
        <ProfileUse />
      </Tier>
      <Tier title="Log" kind="log" filter={filter}>
        <p className="field-hint">
          What happened. {bot.name} sees the 30 with the best scores, which halve every three weeks,
          and can look up the rest.
        </p>
      </Tier>
      <Tier title="Notes" kind="note" filter={filter}>
        <p className="field-hint">What matters for now. A note's score halves every week.</p>
      </Tier>
      {adding && <MemoryForm botId={bot.id} onClose={() => setAdding(false)} />}
    </>
  );
}

interface TierProps {
  title: string;
  kind: Fact["kind"];
  filter: { bot_id: string; q: string; all: boolean };
  children: ReactNode;
}

function Tier({ title, kind, filter, children }: TierProps) {
  const [limit, setLimit] = useState(FIRST_SHOWN);
  // One more than is shown tells whether there are more, in a search too.
  const memories = useResource(
    JSON.stringify(filter),
    () => api.memories({ ...filter, kind, limit: Math.min(limit + 1, MOST_SHOWN) }),
    "all",
  );
  const { reload } = memories;
  useEffect(() => void (limit > FIRST_SHOWN && reload()), [limit, reload]);

  return (
    <Section title={title}>
      {!filter.q && children}
      <Loaded from={memories}>
        {(found) => (
          <>
            {found.length > 0 && (
              <Items label={title}>
                {found.slice(0, limit).map((memory) => (
                  <MemoryRow key={memory.id} memory={memory} botId={filter.bot_id} />
                ))}
              </Items>
            )}
            {found.length === 0 && (
              <p className="muted">{filter.q ? "Nothing found." : "Nothing yet."}</p>
            )}
            {found.length > limit && (
              <Button variant="quiet" icon="chevron-down" onClick={() => setLimit(limit * 10)}>
                Show more
              </Button>
            )}
            {found.length === MOST_SHOWN && <p className="muted">Search to find the others.</p>}
          </>
        )}
      </Loaded>
    </Section>
  );
}

function ProfileUse() {
  const load = () => api.memories({ kind: "profile", limit: MOST_FACTS });
  const { data: facts = [] } = useResource("profile", load, "all");
  const characters = facts.reduce((sum, { text }) => sum + [...text].length, 0);
  const limits = [
    ["facts", facts.length, MOST_FACTS],
    ["characters", characters, MOST_CHARACTERS],
  ] as const;
  return (
    <div className="profile-use">
      {limits.map(([name, used, most]) => (
        <div key={name}>
          <p>
            <b>{used.toLocaleString()}</b> of {most.toLocaleString()} {name}
          </p>
          <Gauge used={used} of={most} />
        </div>
      ))}
    </div>
  );
}
