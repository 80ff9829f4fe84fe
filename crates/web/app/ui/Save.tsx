// The end of a form in a dialog. It stays in sight while the form scrolls.

import { Button } from "./Button";
import { Notice } from "./Notice";

export function Save({ busy, error }: { busy: boolean; error?: string }) {
  return (
    <div className="dialog-save">
      {error && <Notice tone="danger">{error}</Notice>}
      <Button type="submit" variant="primary" busy={busy}>
        Save
      </Button>
    </div>
  );
}
