// A message's words. A huge message is folded, and only what shows is parsed and drawn.

import { useState } from "react";
import { formatSize } from "../ui";
import { Markdown } from "./Markdown";

const FOLD_PAST = 6000;
const FOLDED = 2000;

export function Text({ text, streaming }: { text: string; streaming?: boolean }) {
  const [open, setOpen] = useState(false);
  if (text.length <= FOLD_PAST) return text && <Markdown text={text} />;
  return (
    <>
      <Markdown text={open ? text : `${start(text)}…`} />
      <button
        type="button"
        className="chat-link"
        aria-expanded={open}
        disabled={streaming}
        onClick={() => setOpen(!open)}
      >
        {open ? "Show less" : `Show all (${formatSize(text.length)})`}
      </button>
    </>
  );
}

/** Cuts at a line's end if one is near, and never inside a character. */
function start(text: string) {
  const line = text.lastIndexOf("\n", FOLDED);
  return text.slice(0, line > FOLDED / 2 ? line + 1 : FOLDED).replace(/[\ud800-\udbff]$/, "");
}
