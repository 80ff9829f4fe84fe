// The way to each of a bot's panels.

import { href, PANELS, type Panel } from "../ui";
import "./PanelLinks.css";

export function PanelLinks({ botId, open }: { botId: string; open?: Panel }) {
  return (
    <nav className="panel-links" aria-label="Panels">
      {Object.entries(PANELS).map(([panel, name]) => (
        <a
          key={panel}
          href={href.panel(botId, panel as Panel)}
          aria-current={panel === open ? "page" : undefined}
        >
          {name}
        </a>
      ))}
    </nav>
  );
}
