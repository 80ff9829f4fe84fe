// Takes a provider and what it needs. The server keeps the choice only if the model replies.

import { useState } from "react";
import { api, type Proof, type Provider, useResource } from "../api";
import { Button, Field, Input, Notice } from "../ui";
import { Choices } from "../ui/Choices";
import { Loaded } from "../ui/Loaded";
import { Row, Stack } from "../ui/Section";
import { useAction } from "../ui/useAction";

interface Props {
  onChosen: (proof: Proof) => Promise<void>;
  onCancel?: () => void;
}

const VERBATIM = { autoCapitalize: "off", autoComplete: "off", spellCheck: false };

export function ModelForm(props: Props) {
  const providers = useResource("providers", api.providers);
  const [id, setId] = useState<string>();
  return (
    <Loaded from={providers}>
      {(all) => {
        const provider = all.find((each) => each.id === id) ?? all[0];
        return (
          <Stack>
            <Choices
              label="Provider"
              look="tiles"
              options={all.map((each) => [each.id, each.name])}
              value={provider?.id}
              onChange={setId}
            />
            {/* Each provider starts empty, so that a key never goes to another one. */}
            {provider && <ProviderForm key={provider.id} provider={provider} {...props} />}
          </Stack>
        );
      }}
    </Loaded>
  );
}

function ProviderForm({ provider, onChosen, onCancel }: Props & { provider: Provider }) {
  const [address, setAddress] = useState("");
  const [key, setKey] = useState("");
  const [model, setModel] = useState("");
  const { busy, error, run } = useAction();
  const custom = provider.id === "custom";

  async function connect() {
    const proof = await api.chooseModel({
      provider: provider.id,
      base_url: address.trim() || undefined,
      key: key.trim() || undefined,
      model: model.trim() || undefined,
    });
    await onChosen(proof);
  }

  return (
    <Stack onSubmit={() => run(connect)}>
      <p className="muted">{provider.note}</p>
      {(custom || provider.id === "ollama") && (
        <Field label="Address" hint={!custom && "Only if it runs on another machine or port."}>
          <Input
            {...VERBATIM}
            required={custom}
            inputMode="url"
            placeholder={custom ? "http://127.0.0.1:8080/v1" : "http://127.0.0.1:11434"}
            value={address}
            onChange={(event) => setAddress(event.target.value)}
          />
        </Field>
      )}
      {(provider.needs_key || custom) && (
        <Field
          label="API key"
          hint={`${custom ? "Only if the server needs one. " : ""}It is kept encrypted, and never shown again.`}
        >
          <Input
            {...VERBATIM}
            type="password"
            required={!custom}
            value={key}
            onChange={(event) => setKey(event.target.value)}
          />
        </Field>
      )}
      <Field label="Model name" hint={!custom && "Leave it empty for the usual one."}>
        <Input
          {...VERBATIM}
          required={custom}
          placeholder={provider.model ?? undefined}
          value={model}
          onChange={(event) => setModel(event.target.value)}
        />
      </Field>
      {error && <Notice tone="danger">{error}</Notice>}
      <Row>
        <Button type="submit" variant="primary" busy={busy}>
          {provider.id === "local" ? "Download and start" : "Connect"}
        </Button>
        {onCancel && (
          <Button variant="quiet" onClick={onCancel}>
            Cancel
          </Button>
        )}
      </Row>
    </Stack>
  );
}
