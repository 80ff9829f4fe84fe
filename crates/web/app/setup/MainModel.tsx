// The main model: which it is, a real reply as proof that it works, and the way to another.

import { type ReactNode, useCallback, useEffect, useRef, useState } from "react";
import { api, explain, type Model, type Proof, useResource } from "../api";
import { Button, formatSize, Notice, Spinner } from "../ui";
import { Loaded } from "../ui/Loaded";
import { Row, Stack } from "../ui/Section";
import { ModelForm } from "./ModelForm";
import "./MainModel.css";

const POLL_MS = 1000;

type Trial = { state: "untried" | "asking" } | { state: "replied" | "failed"; words: string };

interface Props {
  /** The step that follows once the model has replied. With one, the model is asked at once. */
  next?: ReactNode;
}

export function MainModel({ next }: Props) {
  const models = useResource("models", api.models);
  const main = models.data?.find((model) => model.name === "main");
  const [changing, setChanging] = useState(false);
  const [trial, setTrial] = useState<Trial>({ state: "untried" });
  const attempts = useRef(0);
  const name = useRef<HTMLParagraphElement>(null);

  // A slow answer of the model before must not count for the one that was chosen since.
  const prove = useCallback(async (known?: Proof) => {
    const attempt = ++attempts.current;
    setTrial({ state: "asking" });
    const outcome = await Promise.resolve(known?.reply ? known : api.testModel("main")).then(
      ({ reply }): Trial => ({ state: "replied", words: reply ?? "" }),
      (error): Trial => ({ state: "failed", words: explain(error) }),
    );
    if (attempt === attempts.current) setTrial(outcome);
  }, []);

  const due = Boolean(next && main) && trial.state === "untried";
  useEffect(() => {
    if (due) prove();
  }, [due, prove]);

  const watching = trial.state === "asking" || Boolean(main?.download);
  useEffect(() => {
    if (!watching) return;
    const timer = setInterval(models.reload, POLL_MS);
    return () => clearInterval(timer);
  }, [watching, models.reload]);

  function leaveForm() {
    setChanging(false);
    requestAnimationFrame(() => name.current?.focus());
  }

  async function chosen(proof: Proof) {
    prove(proof);
    await models.reload();
    leaveForm();
  }

  return (
    <Loaded from={models}>
      {() =>
        !main || changing ? (
          <ModelForm onChosen={chosen} onCancel={main && leaveForm} />
        ) : (
          <Stack>
            <p className="model-name" ref={name} tabIndex={-1}>
              {main.description}
            </p>
            <Outcome trial={trial} download={main.download} />
            {main.fixed && (
              <p className="field-hint">
                This model is set in wakeful.toml. To use another, edit that file and restart.
              </p>
            )}
            {trial.state === "replied" && next}
            <Row>
              {(!next || trial.state === "failed") && (
                <Button busy={trial.state === "asking"} onClick={() => prove()}>
                  {trial.state === "failed" ? "Try again" : "Test it"}
                </Button>
              )}
              {!main.fixed && <Button onClick={() => setChanging(true)}>Use another model</Button>}
            </Row>
          </Stack>
        )
      }
    </Loaded>
  );
}

function Outcome({ trial, download }: { trial: Trial; download: Model["download"] }) {
  if (trial.state === "failed") return <Notice tone="danger">{trial.words}</Notice>;
  if (trial.state === "replied") {
    return (
      <Notice tone="success">
        <strong>It works.</strong> The model replied: <q>{trial.words}</q>
      </Notice>
    );
  }
  if (download) {
    return (
      <label className="model-download muted">
        Downloading: {formatSize(download.done)} of {formatSize(download.total)}. It goes on if you
        close this page.
        <progress value={download.done} max={download.total} />
      </label>
    );
  }
  if (trial.state === "untried") return null;
  return (
    <Row>
      <Spinner label="Testing the model" />
      <span className="muted">Asking it to say hello…</span>
    </Row>
  );
}
