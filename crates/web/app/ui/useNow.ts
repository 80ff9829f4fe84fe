import { useEffect, useState } from "react";

/** The time, renewed every `ms`. Without `ms` it stands still. */
export function useNow(ms?: number): number {
  const [now, setNow] = useState(Date.now);
  useEffect(() => {
    if (!ms) return;
    const timer = setInterval(() => setNow(Date.now()), ms);
    return () => clearInterval(timer);
  }, [ms]);
  return now;
}
