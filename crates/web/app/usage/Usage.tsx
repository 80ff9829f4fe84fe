// What the bots spent, the cap on it, and when they were awake.

import { useState } from "react";
import { api, useBots, useResource } from "../api";
import { Page } from "../ui";
import { Choices } from "../ui/Choices";
import { Loaded } from "../ui/Loaded";
import { Section } from "../ui/Section";
import { Awake } from "./Awake";
import { Cap } from "./Cap";
import { Chart, type Measure } from "./Chart";
import "./Usage.css";

const PERIODS = [7, 30, 90];

export default function Usage() {
  const { bots = [] } = useBots();
  const usage = useResource("usage", () => api.usage(Math.max(...PERIODS)), "all");
  const [days, setDays] = useState(30);
  const [chosen, setChosen] = useState<Measure>();
  // A free model has only tokens to show.
  const measure = chosen ?? (usage.data?.items.some(({ cost }) => cost > 0) ? "cost" : "tokens");

  const controls = (
    <>
      <Choices<Measure>
        label="Measure"
        look="strip"
        options={[
          ["cost", "Cost"],
          ["tokens", "Tokens"],
        ]}
        value={measure}
        onChange={setChosen}
      />
      <Choices
        label="Period of spending"
        look="strip"
        options={PERIODS.map((each) => [each, `${each} days`])}
        value={days}
        onChange={setDays}
      />
    </>
  );

  return (
    <Page title="Usage">
      <Loaded from={usage}>
        {(data) => (
          <>
            <Cap spent={data.spent_today} />
            <Section title="Spending" actions={controls}>
              <Chart usage={data} bots={bots} days={days} measure={measure} />
            </Section>
            <Awake bots={bots} />
          </>
        )}
      </Loaded>
    </Page>
  );
}
