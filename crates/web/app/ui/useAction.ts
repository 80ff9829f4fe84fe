// Runs what a person asked for, and keeps whether it is under way and why it failed.

import { useCallback, useRef, useState } from "react";
import { explain } from "../api";

export function useAction() {
  const [state, setState] = useState<{ busy: boolean; error?: string }>({ busy: false });
  const latest = useRef(0);

  const run = useCallback(async (job: () => Promise<unknown>) => {
    const attempt = ++latest.current;
    setState({ busy: true });
    const error = await job().then(() => undefined, explain);
    if (attempt === latest.current) setState({ busy: false, error });
  }, []);

  return { ...state, run };
}
