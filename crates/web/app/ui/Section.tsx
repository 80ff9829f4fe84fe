// A titled card on a page, and the ways that things are laid out in one.

import { type ReactNode, useId } from "react";
import "./Section.css";

interface Props {
  title: string;
  /** Controls beside the title. */
  actions?: ReactNode;
  children?: ReactNode;
}

export function Section({ title, actions, children }: Props) {
  const id = useId();
  return (
    <section className="section" aria-labelledby={id}>
      <div className="section-header">
        <h2 id={id}>{title}</h2>
        {actions}
      </div>
      {children}
    </section>
  );
}

/** Its children one under another. With `onSubmit` it is a form. */
export function Stack({ onSubmit, children }: { onSubmit?: () => void; children: ReactNode }) {
  if (!onSubmit) return <div className="stack">{children}</div>;
  return (
    <form
      className="stack"
      onSubmit={(event) => {
        event.preventDefault();
        onSubmit();
      }}
    >
      {children}
    </form>
  );
}

/** Its children side by side, for as long as they fit. */
export function Row({ children }: { children: ReactNode }) {
  return <div className="side-by-side">{children}</div>;
}

/** A search field, and the buttons that stay beside it. */
export function Toolbar({ children }: { children: ReactNode }) {
  return <div className="toolbar">{children}</div>;
}
