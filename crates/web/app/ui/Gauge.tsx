// How much of a limit is used, as a bar. The figures belong in words beside it.

import "./Gauge.css";

export function Gauge({ used, of }: { used: number; of: number }) {
  const full = used >= of;
  return (
    <div className={full ? "gauge gauge-full" : "gauge"}>
      <div style={{ width: `${full ? 100 : (100 * used) / of}%` }} />
    </div>
  );
}
