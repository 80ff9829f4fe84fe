// What stands in for content: a notice, a wait, or nothing yet.

import type { ReactNode } from "react";
import { Icon, type IconName } from "./Icon";
import "./Notice.css";

const ICONS = { info: "info", success: "check", warning: "alert", danger: "alert" } as const;

interface NoticeProps {
  tone?: keyof typeof ICONS;
  /** A button, such as "Try again". */
  action?: ReactNode;
  children: ReactNode;
}

export function Notice({ tone = "info", action, children }: NoticeProps) {
  return (
    <div className={`notice notice-${tone}`} role={tone === "danger" ? "alert" : "status"}>
      <Icon name={ICONS[tone]} />
      <div className="notice-text">{children}</div>
      {action}
    </div>
  );
}

/** With `fill`, it takes the middle of the free space, and shows only if the wait is noticeable. */
export function Spinner({ label = "Loading", fill }: { label?: string; fill?: boolean }) {
  return (
    <span className={fill ? "spinner spinner-fill" : "spinner"} role="status">
      <span className="spinner-ring" />
      <span className="visually-hidden">{label}</span>
    </span>
  );
}

interface EmptyProps {
  icon?: IconName;
  title: string;
  action?: ReactNode;
  children?: ReactNode;
}

export function Empty({ icon, title, action, children }: EmptyProps) {
  return (
    <div className="empty">
      {icon && (
        <span className="empty-icon">
          <Icon name={icon} size={26} />
        </span>
      )}
      <p className="empty-title">{title}</p>
      {children && <p className="empty-text">{children}</p>}
      {action}
    </div>
  );
}
