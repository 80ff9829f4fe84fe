// Keeps a fault in one screen from blanking the whole app, and waits for screens that load late.

import { Component, type ReactNode, Suspense } from "react";
import { explain } from "../api";
import { Button, Empty, href, Spinner } from "../ui";

function startOver() {
  location.replace(href.home);
  location.reload();
}

export class Boundary extends Component<{ children: ReactNode }, { fault?: string }> {
  override state: { fault?: string } = {};

  static getDerivedStateFromError(error: unknown) {
    return { fault: explain(error) };
  }

  override render() {
    if (this.state.fault === undefined) {
      return <Suspense fallback={<Spinner fill />}>{this.props.children}</Suspense>;
    }
    return (
      <Empty
        icon="alert"
        title="This screen could not be shown"
        action={<Button onClick={startOver}>Reload the app</Button>}
      >
        Your messages are safe. The fault was: {this.state.fault}
      </Empty>
    );
  }
}
