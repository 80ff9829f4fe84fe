// Keeps what is being read in place while the list changes around it. The browser's own scroll
// anchoring is switched off, since Safari has none and one way of working is easier to trust.

import { useEffect, useLayoutEffect, useRef, useState } from "react";
import { hasNewer, hasOlder, type Thread, type View } from "./thread";

/** The next page loads when the end of this one is this many screens away. */
const LOAD_AHEAD = 1.5;
const NEAR_BOTTOM_PX = 32;
const FAR_FROM_BOTTOM_PX = 240;

class Keeper {
  #list: HTMLElement;
  #thread: Thread;
  #anchor?: { row: HTMLElement; top: number };
  #scrollTop = 0;
  #target: View["target"];
  /** The view that is on the page, which may be a moment behind the thread's. */
  #view: View;
  #onAway: (away: boolean) => void;

  constructor(list: HTMLElement, thread: Thread, onAway: (away: boolean) => void) {
    this.#list = list;
    this.#thread = thread;
    this.#view = thread.view;
    this.#onAway = onAway;
  }

  scrolled = () => {
    const moved = this.#list.scrollTop - this.#scrollTop;
    if (moved === 0) return;
    if (moved < 0 && this.#belowView() > 2) this.#thread.following = false;
    if (moved > 0 && this.#belowView() < NEAR_BOTTOM_PX)
      this.#thread.following = !hasNewer(this.#view);
    this.#scrollTop = this.#list.scrollTop;
    this.hold();
  };

  /** Someone who unfolds a message wants to read on from there, not from its end. */
  clicked = ({ target }: Event) => {
    if ((target as Element).matches(".chat-link[aria-expanded]")) this.#thread.following = false;
  };

  rendered(view: View) {
    this.#view = view;
    if (view.target && view.target !== this.#target) this.#goTo(view.target.to);
    this.#target = view.target;
    this.hold();
  }

  hold = () => {
    const list = this.#list;
    if (hasNewer(this.#view)) this.#thread.following = false;
    if (this.#thread.following) {
      if (this.#belowView() >= 1) list.scrollTop = list.scrollHeight;
    } else if (this.#anchor?.row.isConnected) {
      const shift = this.#anchor.row.offsetTop - this.#anchor.top;
      if (shift !== 0) list.scrollTop = this.#scrollTop + shift;
    }
    if (this.#belowView() < 1) this.#thread.following = !hasNewer(this.#view);
    this.#remember();
    this.#onAway(hasNewer(this.#view) || this.#belowView() > FAR_FROM_BOTTOM_PX);
    this.#loadAhead();
  };

  #goTo(to: number | "latest" | "unread") {
    const list = this.#list;
    const row = list.querySelector<HTMLElement>(
      to === "unread" ? "[data-unread]" : `[data-seq="${to}"]`,
    );
    if (row) {
      list.scrollTop = row.offsetTop - list.clientHeight / (to === "unread" ? 8 : 3);
      if (to !== "unread") pointOut(row);
    }
    this.#thread.following = !row || this.#belowView() < NEAR_BOTTOM_PX;
    this.#anchor = undefined;
  }

  #remember() {
    const top = this.#list.scrollTop;
    const rows = [...this.#list.querySelectorAll<HTMLElement>("[data-seq]")];
    const row = rows.find((row) => row.offsetTop + row.offsetHeight > top) ?? rows.at(-1);
    this.#anchor = row && { row, top: row.offsetTop };
    this.#scrollTop = top;
  }

  #loadAhead() {
    const view = this.#view;
    if (view.problem || view !== this.#thread.view) return;
    const reach = this.#list.clientHeight * LOAD_AHEAD;
    const [above, below] = [this.#list.scrollTop, this.#belowView()];
    // With a full window a page gained at one end is lost at the other, which must be far enough away.
    const roomy = (other: number) => !this.#thread.isFull || other > 2 * reach;
    if (hasOlder(view) && above < reach && (roomy(below) || (above < 1 && below > 1)))
      this.#thread.older();
    else if (hasNewer(view) && below < reach && (roomy(above) || (below < 1 && above > 1)))
      this.#thread.newer();
  }

  #belowView() {
    return this.#list.scrollHeight - this.#list.scrollTop - this.#list.clientHeight;
  }
}

function pointOut(row: HTMLElement) {
  row.focus({ preventScroll: true });
  row.classList.add("message-found");
  row.addEventListener("animationend", () => row.classList.remove("message-found"), { once: true });
}

/** Gives the ref for the scrolling element, and whether the reader is far from the latest message. */
export function useScroll(thread: Thread, view: View) {
  const list = useRef<HTMLDivElement>(null);
  const keeper = useRef<Keeper>(null);
  const [away, setAway] = useState(false);

  useLayoutEffect(() => {
    if (list.current) keeper.current = new Keeper(list.current, thread, setAway);
  }, [thread]);

  useLayoutEffect(() => keeper.current?.rendered(view));

  useEffect(() => {
    const [element, kept] = [list.current, keeper.current];
    if (!element || !kept) return;
    const sizes = new ResizeObserver(kept.hold);
    for (const each of [element, ...element.children]) sizes.observe(each);
    element.addEventListener("scroll", kept.scrolled, { passive: true });
    element.addEventListener("click", kept.clicked);
    // Scroll events come once a frame, so look again just before the rows change.
    const unsubscribe = thread.subscribe(kept.scrolled);
    return () => {
      sizes.disconnect();
      element.removeEventListener("scroll", kept.scrolled);
      element.removeEventListener("click", kept.clicked);
      unsubscribe();
    };
  }, [thread]);

  return { list, away };
}
