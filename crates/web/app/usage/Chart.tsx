// Spending as a bar for each day, stacked by bot, and the same as a table.

import type { Bot, Spending, Usage } from "../api";
import { Empty, formatMoney, formatTokens } from "../ui";
import { Figures, formatCacheShare } from "../ui/Figures";

export type Measure = "cost" | "tokens";

/** As many as Usage.css has colours. */
const MOST_SERIES = 6;
const DAY_MS = 86_400_000;

const MEASURES = {
  cost: { of: (item: Spending) => item.cost, format: formatMoney },
  tokens: { of: (item: Spending) => item.input_tokens + item.output_tokens, format: formatTokens },
};

// Days are the server's, so they are read and written in UTC, which no clock change moves.
const dayFormat = new Intl.DateTimeFormat(undefined, {
  day: "numeric",
  month: "short",
  timeZone: "UTC",
});
const formatDate = (day: string) => dayFormat.format(new Date(day));

function daysUpTo(today: string, count: number): string[] {
  return Array.from({ length: count }, (_, index) =>
    new Date(Date.parse(today) - (count - 1 - index) * DAY_MS).toISOString().slice(0, 10),
  );
}

const sum = (items: Spending[], of: (item: Spending) => number) =>
  items.reduce((total, item) => total + of(item), 0);

/** A round number at or above `value`, whose half is round too. */
function ceiling(value: number): number {
  const unit = 10 ** Math.floor(Math.log10(value));
  return unit * ([1, 2, 3, 4, 6, 8].find((step) => step * unit >= value) ?? 10);
}

interface Series {
  name: string;
  items: Spending[];
}

/** The biggest spender first. Deleted bots count as one. */
function byBot(items: Spending[], bots: Bot[], of: (item: Spending) => number): Series[] {
  const names = new Map(bots.map(({ id, name }) => [id, name]));
  const groups = new Map<string, Spending[]>();
  for (const item of items) {
    const name = names.get(item.bot_id) ?? "Deleted bots";
    groups.set(name, [...(groups.get(name) ?? []), item]);
  }
  return [...groups]
    .map(([name, items]) => ({ name, items }))
    .sort((a, b) => sum(b.items, of) - sum(a.items, of));
}

function foldSmallest(series: Series[]): Series[] {
  if (series.length <= MOST_SERIES) return series;
  const rest = series.slice(MOST_SERIES - 1);
  return [
    ...series.slice(0, MOST_SERIES - 1),
    { name: `${rest.length} others`, items: rest.flatMap(({ items }) => items) },
  ];
}

interface Props {
  usage: Usage;
  bots: Bot[];
  days: number;
  measure: Measure;
}

export function Chart({ usage, bots, days, measure }: Props) {
  const { of, format } = MEASURES[measure];
  const dates = daysUpTo(usage.today, days);
  const items = usage.items.filter(({ day }) => dates.includes(day));
  if (sum(items, of) === 0) {
    return (
      <Empty icon="chart" title="Nothing spent">
        {items.length > 0
          ? "These models are free, or their price is not known. Tokens shows how much they worked."
          : `No bot has used a model in the last ${days} days.`}
      </Empty>
    );
  }

  const all = byBot(items, bots, of);
  const series = foldSmallest(all);
  const on = (date: string, some: Spending[]) =>
    sum(some, (item) => (item.day === date ? of(item) : 0));
  const top = ceiling(Math.max(...dates.map((date) => on(date, items))));

  return (
    <>
      <div
        className="chart"
        role="img"
        aria-label={`A chart of the ${measure} of each day. The table below has its figures.`}
      >
        <div className="chart-scale">
          <span>{format(top)}</span>
          <span>{format(top / 2)}</span>
          <span>{format(0)}</span>
        </div>
        <div className="chart-bars">
          {dates.map((date) => (
            <div key={date} title={`${formatDate(date)}: ${format(on(date, items))}`}>
              {series.map(({ name, items }) => (
                <div
                  key={name}
                  title={`${formatDate(date)}, ${name}: ${format(on(date, items))}`}
                  style={{ height: `${(100 * on(date, items)) / top}%` }}
                />
              ))}
            </div>
          ))}
        </div>
        <div className="axis">
          <span>{formatDate(dates[0] ?? usage.today)}</span>
          <span>{formatDate(dates[Math.floor(days / 2)] ?? usage.today)}</span>
          <span>Today</span>
        </div>
      </div>
      <ul className="legend" aria-label="Totals by bot">
        {series.map(({ name, items }) => (
          <li key={name}>
            <span className="truncate">{name}</span>
            <span className="muted">{format(sum(items, of))}</span>
          </li>
        ))}
      </ul>
      <Figures
        figures={{
          Cost: formatMoney(sum(items, MEASURES.cost.of)),
          Tokens: formatTokens(sum(items, MEASURES.tokens.of)),
          "From cache": formatCacheShare({
            input: sum(items, (item) => item.input_tokens),
            cached: sum(items, (item) => item.cached_tokens),
          }),
        }}
      />
      <Table series={all} />
    </>
  );
}

function Table({ series }: { series: Series[] }) {
  const rows = series
    .flatMap(({ name, items }) => items.map((item) => ({ name, ...item })))
    .sort((a, b) => b.day.localeCompare(a.day));
  return (
    <details className="spending">
      <summary>Show as a table</summary>
      <table aria-label="Spending by day and bot">
        <thead>
          <tr>
            <th scope="col">Day</th>
            <th scope="col">Bot</th>
            <th scope="col">Tokens</th>
            <th scope="col">Cost</th>
          </tr>
        </thead>
        <tbody>
          {rows.map((row) => (
            <tr key={row.day + row.bot_id}>
              <td>{formatDate(row.day)}</td>
              <td>{row.name}</td>
              <td>{formatTokens(MEASURES.tokens.of(row))}</td>
              <td>{formatMoney(row.cost)}</td>
            </tr>
          ))}
        </tbody>
      </table>
    </details>
  );
}
