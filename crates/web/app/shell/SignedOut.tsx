// Covers the app while this device is signed out. What was being typed stays as it was beneath.

import { type FormEvent, useState } from "react";
import { Button, Field, Input, useModal } from "../ui";
import { problem, signIn } from "./session";
import "./SignedOut.css";

export function SignedOut({ wasSignedIn }: { wasSignedIn: boolean }) {
  // Only a modal can cover another that is open.
  const ref = useModal();
  const error = problem.useValue();
  const [link, setLink] = useState("");
  const [busy, setBusy] = useState(false);

  async function submit(event: FormEvent) {
    event.preventDefault();
    setBusy(true);
    await signIn(link);
    setBusy(false);
  }

  return (
    <dialog
      ref={ref}
      className="signed-out"
      aria-labelledby="signed-out-title"
      onClose={() => ref.current?.showModal()}
    >
      <main>
        <img src="/icon.svg" alt="" width="64" height="64" />
        <h1 id="signed-out-title">{wasSignedIn ? "You are signed out" : "Sign in to Wakeful"}</h1>
        <p className="muted">
          {wasSignedIn && "Anything that you were writing is kept. "}
          To sign in, run <code>wakeful open</code> where Wakeful runs, or get a link from Settings
          on a device that is signed in.
        </p>
        <form onSubmit={submit}>
          <Field label="Sign-in link or code" error={error}>
            <Input
              value={link}
              onChange={(event) => setLink(event.target.value)}
              placeholder="Paste it here"
              required
              autoComplete="off"
              autoCapitalize="off"
              spellCheck={false}
            />
          </Field>
          <Button type="submit" variant="primary" busy={busy}>
            Sign in
          </Button>
        </form>
      </main>
    </dialog>
  );
}
