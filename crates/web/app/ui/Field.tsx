// Form controls. A `Field` gives the control inside it its label, hint and error.

import { type ComponentProps, createContext, type ReactNode, use, useId } from "react";
import { Icon } from "./Icon";
import "./Field.css";

const Labelled = createContext<{
  id?: string;
  "aria-describedby"?: string;
  "aria-invalid"?: boolean;
}>({});

/** Props for a control that takes code, which a phone must not correct. */
export const CODE = {
  className: "control-code",
  autoCapitalize: "off",
  autoCorrect: "off",
  spellCheck: false,
};

interface FieldProps {
  label: string;
  hint?: ReactNode;
  error?: string;
  children: ReactNode;
}

export function Field({ label, hint, error, children }: FieldProps) {
  const id = useId();
  const noteId = error || hint ? `${id}-note` : undefined;
  return (
    <div className="field">
      <label htmlFor={id}>{label}</label>
      <Labelled value={{ id, "aria-describedby": noteId, "aria-invalid": Boolean(error) }}>
        {children}
      </Labelled>
      {error ? (
        <p id={noteId} className="field-error" role="alert">
          {error}
        </p>
      ) : (
        hint && (
          <p id={noteId} className="field-hint">
            {hint}
          </p>
        )
      )}
    </div>
  );
}

export function Input({ className = "", ...rest }: ComponentProps<"input">) {
  return <input className={`control ${className}`} {...use(Labelled)} {...rest} />;
}

export function Textarea({ className = "", ...rest }: ComponentProps<"textarea">) {
  return <textarea className={`control ${className}`} {...use(Labelled)} {...rest} />;
}

export function Select({ className = "", ...rest }: ComponentProps<"select">) {
  return (
    <span className={`select ${className}`}>
      <select className="control" {...use(Labelled)} {...rest} />
      <Icon name="chevron-down" size={18} />
    </span>
  );
}

interface SwitchProps {
  label: string;
  hint?: ReactNode;
  checked: boolean;
  disabled?: boolean;
  onChange: (checked: boolean) => void;
}

export function Switch({ label, hint, checked, disabled, onChange }: SwitchProps) {
  const id = useId();
  return (
    <label className="switch">
      <span>
        <span id={id}>{label}</span>
        <span id={`${id}-hint`} className="field-hint">
          {hint}
        </span>
      </span>
      <input
        type="checkbox"
        role="switch"
        aria-labelledby={id}
        aria-describedby={`${id}-hint`}
        aria-checked={checked}
        checked={checked}
        disabled={disabled}
        onChange={(event) => onChange(event.target.checked)}
      />
    </label>
  );
}
