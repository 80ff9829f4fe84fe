// Buttons. With `href`, each is a link that looks the same.

import type { AnchorHTMLAttributes, ComponentProps } from "react";
import { Icon, type IconName } from "./Icon";
import "./Button.css";

type Pressable = ComponentProps<"button"> & {
  variant?: "primary" | "plain" | "quiet" | "danger";
  href?: string;
  download?: string;
};

function Pressable({ variant, className = "", ...rest }: Pressable) {
  const classes = `button button-${variant} ${className}`;
  if (rest.href === undefined) return <button type="button" className={classes} {...rest} />;
  return <a className={classes} {...(rest as AnchorHTMLAttributes<HTMLAnchorElement>)} />;
}

/** A `busy` button spins and ignores presses, but keeps the focus. */
export function Button({
  variant = "plain",
  icon,
  busy,
  children,
  onClick,
  ...rest
}: Pressable & { icon?: IconName; busy?: boolean }) {
  return (
    <Pressable
      variant={variant}
      aria-disabled={busy || undefined}
      onClick={busy ? (event) => event.preventDefault() : onClick}
      {...rest}
    >
      {busy ? <span className="spinner-ring" /> : icon && <Icon name={icon} size={18} />}
      {children}
    </Pressable>
  );
}

export function IconButton({
  variant = "quiet",
  icon,
  label,
  className = "",
  ...rest
}: Pressable & { icon: IconName; label: string }) {
  return (
    <Pressable
      variant={variant}
      className={`icon-button ${className}`}
      aria-label={label}
      title={label}
      {...rest}
    >
      <Icon name={icon} size={22} />
    </Pressable>
  );
}
