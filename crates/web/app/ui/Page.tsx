// A screen in the main pane: a header, and a body that scrolls.

import type { ReactNode } from "react";
import { IconButton } from "./Button";
import { goBack, href } from "./router";
import "./Page.css";

/** Leads to `to`. Without it, leads to the roster, and shows only on a phone. */
export function BackButton({ to }: { to?: string }) {
  return (
    <IconButton
      icon="back"
      label="Back"
      className={to ? "back" : "back back-to-roster"}
      onClick={() => goBack(to ?? href.home)}
    />
  );
}

interface Props {
  title: string;
  /** Where the back button leads, if not to the roster. */
  back?: string;
  /** Buttons at the end of the header. */
  actions?: ReactNode;
  /** Links under the header, which stay in sight. */
  tabs?: ReactNode;
  children: ReactNode;
}

export function Page({ title, back, actions, tabs, children }: Props) {
  return (
    <div className="page">
      <header className="page-header">
        <BackButton to={back} />
        <h1 className="truncate">{title}</h1>
        {actions}
      </header>
      {tabs}
      <div className="page-body">
        <div className="page-column">{children}</div>
      </div>
    </div>
  );
}
