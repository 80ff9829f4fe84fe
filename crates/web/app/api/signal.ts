// State and news that live outside React.

import { useSyncExternalStore } from "react";

export function signal<T>() {
  const listeners = new Set<(value: T) => void>();
  return {
    /** Returns a function that stops the listener. */
    listen(listener: (value: T) => void): () => void {
      listeners.add(listener);
      return () => void listeners.delete(listener);
    },
    tell(value: T) {
      for (const listener of [...listeners]) listener(value);
    },
  };
}

/** A value that can be listened to, or followed by a component with `useValue`. */
export function shared<T>(initial: T) {
  let value = initial;
  const { listen, tell } = signal<T>();
  const get = () => value;
  return {
    get,
    listen,
    useValue: () => useSyncExternalStore(listen, get),
    set(next: T) {
      if (next === value) return;
      value = next;
      tell(next);
    },
  };
}
