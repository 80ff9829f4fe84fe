// A row of named figures.

import "./Figures.css";

/** "83%": the share of the input that the provider read from its cache. */
export function formatCacheShare({ input, cached }: { input: number; cached: number }): string {
  return (input ? cached / input : 0).toLocaleString(undefined, { style: "percent" });
}

export function Figures({ figures }: { figures: Record<string, string> }) {
  return (
    <dl className="figures">
      {Object.entries(figures).map(([name, value]) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}
