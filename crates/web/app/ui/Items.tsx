// Lists of things that a panel manages, and the small parts that describe one.

import { Children, type ReactNode, useState } from "react";
import { Icon } from "./Icon";
import "./Items.css";

/** Takes `li` elements. */
export function Items({ label, children }: { label: string; children: ReactNode }) {
  return (
    <ul className="items" aria-label={label}>
      {children}
    </ul>
  );
}

/** Short facts on a line, with dots between them. Those that are false are left out. */
export function Facts({ children }: { children: ReactNode }) {
  const facts = Children.toArray(children).filter(Boolean);
  return <p className="facts">{facts.flatMap((fact, at) => (at ? [" · ", fact] : [fact]))}</p>;
}

export type Tone = "plain" | "accent" | "success" | "warning" | "danger";

export function Tag({ tone = "plain", children }: { tone?: Tone; children: ReactNode }) {
  return <span className={`tag tag-${tone}`}>{children}</span>;
}

/** An item's buttons. A screen reader says whose they are. */
export function Buttons({ of, children }: { of: string; children: ReactNode }) {
  return (
    <fieldset className="item-buttons" aria-label={of}>
      {children}
    </fieldset>
  );
}

/** A line that opens. What is inside is drawn only then. */
export function Fold({ title, children }: { title: ReactNode; children: ReactNode }) {
  const [open, setOpen] = useState(false);
  return (
    <details className="fold" onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>
        <Icon name={open ? "chevron-down" : "chevron-right"} size={16} />
        {title}
      </summary>
      {open && children}
    </details>
  );
}

/** For when the item that had the focus is about to go. */
export const focusPage = () => document.getElementById("main")?.focus();
