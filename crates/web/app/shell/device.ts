// Follows the device: its theme, its width, and its on-screen keyboard.

import { useSyncExternalStore } from "react";
import { applyTheme } from "../ui";

const phone = matchMedia("(max-width: 760px)");

function subscribe(listener: () => void) {
  phone.addEventListener("change", listener);
  return () => phone.removeEventListener("change", listener);
}

export const usePhone = () => useSyncExternalStore(subscribe, () => phone.matches);

/** Safari slides the page under its keyboard, where other browsers shrink it. */
function fitKeyboard(this: VisualViewport) {
  const root = document.documentElement;
  const covered = this.scale === 1 && root.clientHeight - this.height > 1;
  root.classList.toggle("under-keyboard", covered);
  root.style.setProperty("--visible-top", `${this.offsetTop}px`);
  root.style.setProperty("--visible-height", `${this.height}px`);
}

export function fitDevice() {
  applyTheme();
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", applyTheme);
  addEventListener("storage", applyTheme);
  visualViewport?.addEventListener("resize", fitKeyboard);
  visualViewport?.addEventListener("scroll", fitKeyboard);
}
