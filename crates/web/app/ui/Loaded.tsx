// Shows a resource once it is there: a spinner before, and why it failed if it did.

import type { ReactNode } from "react";
import type { Resource } from "../api";
import { Button, Notice, Spinner } from ".";

interface Props<T> {
  from: Resource<T>;
  children: (data: T) => ReactNode;
}

export function Loaded<T>({ from: { data, error, reload }, children }: Props<T>) {
  return (
    <>
      {error && (
        <Notice tone="danger" action={<Button onClick={reload}>Try again</Button>}>
          {error}
        </Notice>
      )}
      {data === undefined ? !error && <Spinner fill /> : children(data)}
    </>
  );
}
