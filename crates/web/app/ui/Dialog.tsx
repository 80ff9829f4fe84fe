// Modal windows on the native dialog element. Each is open for as long as it is rendered.

import { type ReactNode, useId, useLayoutEffect, useRef } from "react";
import { createRoot } from "react-dom/client";
import { Button, IconButton } from "./Button";
import "./Dialog.css";

interface Props {
  title: string;
  onClose: () => void;
  /** Buttons along the bottom. */
  actions?: ReactNode;
  /** Closing then asks first. */
  unsaved?: boolean;
  className?: string;
  children: ReactNode;
}

/** A ref for a dialog that opens when it is rendered, and hands the focus back when it is removed. */
export function useModal() {
  const ref = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => {
    const dialog = ref.current;
    dialog?.showModal();
    // React's own `autoFocus` comes too early, while the dialog is still closed.
    dialog?.querySelector<HTMLElement>("[data-autofocus]")?.focus();
    return () => dialog?.close();
  }, []);
  return ref;
}

export function Dialog({ title, onClose, actions, unsaved, className = "", children }: Props) {
  const ref = useModal();
  const id = useId();
  const close = async () => (!unsaved || (await confirm(DISCARD))) && onClose();
  return (
    <dialog
      ref={ref}
      className={`dialog ${className}`}
      aria-labelledby={id}
      onCancel={(event) => {
        if (event.target !== ref.current || !unsaved) return;
        event.preventDefault();
        close();
      }}
      onClose={(event) => event.target === ref.current && onClose()}
      onMouseDown={(event) => {
        // Only the backdrop is the dialog itself.
        if (event.target !== ref.current) return;
        event.preventDefault();
        close();
      }}
    >
      <div className="dialog-header">
        <h2 id={id} className="truncate">
          {title}
        </h2>
        <IconButton icon="close" label="Close" onClick={close} />
      </div>
      <div className="dialog-body">{children}</div>
      {actions && <div className="dialog-actions">{actions}</div>}
    </dialog>
  );
}

/** A tall dialog: at the right on a desktop, and from the bottom on a phone. */
export function Sheet({ className = "", ...rest }: Props) {
  return <Dialog className={`sheet ${className}`} {...rest} />;
}

interface Question {
  title: string;
  text: ReactNode;
  /** The words on the button that agrees, such as "Delete". */
  action: string;
  danger?: boolean;
}

const DISCARD: Question = {
  title: "Discard your changes?",
  text: "What you wrote here is not saved.",
  action: "Discard",
  danger: true,
};

/** Asks before something that is hard to undo. */
export function confirm({ title, text, action, danger }: Question): Promise<boolean> {
  const holder = document.body.appendChild(document.createElement("div"));
  const root = createRoot(holder);
  return new Promise<boolean>((resolve) => {
    const actions = (
      <>
        <Button onClick={() => resolve(false)}>Cancel</Button>
        <Button variant={danger ? "danger" : "primary"} onClick={() => resolve(true)}>
          {action}
        </Button>
      </>
    );
    root.render(
      <Dialog title={title} actions={actions} onClose={() => resolve(false)}>
        {text}
      </Dialog>,
    );
  }).finally(() => {
    root.unmount();
    holder.remove();
  });
}
