// Loads something from the server for a component, and keeps it fresh.

import { useCallback, useEffect, useRef, useState } from "react";
import { coalesce } from "./coalesce";
import { explain } from "./error";
import { onChanged } from "./events";

export interface Resource<T> {
  /** Undefined until the first load for this key. It stays through a reload, even one that fails. */
  data: T | undefined;
  /** Why the latest load failed, in words for a person. */
  error: string | undefined;
  reload: () => Promise<void>;
}

/**
 * Calls `load` whenever `key` changes, and after a reconnection. With `watch` it also reloads when
 * that conversation changes, or when any does if it is "all".
 */
export function useResource<T>(key: string, load: () => Promise<T>, watch?: string): Resource<T> {
  const [state, setState] = useState<{ key: string; data?: T; error?: string }>({ key });
  const latestLoad = useRef(load);
  const refresh = useRef(async () => {});
  useEffect(() => {
    latestLoad.current = load;
  });

  useEffect(() => {
    let wanted = true;
    const run = coalesce(async () => {
      if (!wanted) return;
      try {
        const data = await latestLoad.current();
        if (wanted) setState({ key, data });
      } catch (thrown) {
        const error = explain(thrown);
        if (wanted) setState((old) => (old.key === key ? { ...old, error } : { key, error }));
      }
    });
    refresh.current = run;
    run();
    const stop = onChanged((id) => {
      if (id === undefined || id === watch || watch === "all") run();
    });
    return () => {
      wanted = false;
      stop();
    };
  }, [key, watch]);

  const reload = useCallback(() => refresh.current(), []);
  const current = state.key === key ? state : undefined;
  return { data: current?.data, error: current?.error, reload };
}
