// Plain text that may be huge: its start at first, and more on request.

import { useState } from "react";
import { Button } from ".";
import "./LongText.css";

/** Each request shows this many times as much. */
const GROWTH = 10;

export function LongText({ text, lines = 16 }: { text: string; lines?: number }) {
  const [most, setMost] = useState(lines);
  const start = text
    .slice(0, most * 100)
    .split("\n", most)
    .join("\n");
  const cut = start.length < text.trimEnd().length;
  return (
    <div className="long-text">
      <pre>{cut ? `${start.replace(/[\ud800-\udbff]$/, "")}…` : text}</pre>
      {cut && (
        <Button variant="quiet" icon="chevron-down" onClick={() => setMost(most * GROWTH)}>
          Show more
        </Button>
      )}
    </div>
  );
}
