// One of a few, as radio buttons that look like tiles or like a strip of tabs.

import { type ReactNode, useId } from "react";
import "./Choices.css";

interface Props<T> {
  /** For screen readers. */
  label: string;
  look: "tiles" | "strip";
  options: [value: T, content: ReactNode][];
  value: T | undefined;
  onChange: (value: T) => void;
}

export function Choices<T extends string | number>(props: Props<T>) {
  const name = useId();
  return (
    <fieldset className={`choices choices-${props.look}`} aria-label={props.label}>
      {props.options.map(([value, content]) => (
        <label key={value}>
          <input
            type="radio"
            name={name}
            checked={value === props.value}
            onChange={() => props.onChange(value)}
          />
          {content}
        </label>
      ))}
    </fieldset>
  );
}
