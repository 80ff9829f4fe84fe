// Starts the app.

import { StrictMode } from "react";
import { createRoot } from "react-dom/client";
import "./ui";
import { App } from "./shell/App";
import { fitDevice } from "./shell/device";
import { startWorker } from "./shell/pwa";
import { startSession } from "./shell/session";

fitDevice();
startSession();
startWorker();

const holder = document.getElementById("app");
if (holder) {
  createRoot(holder).render(
    <StrictMode>
      <App />
    </StrictMode>,
  );
}
