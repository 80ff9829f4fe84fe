// Copying to the clipboard, also on plain http, where the clipboard API is missing.

import { useEffect, useState } from "react";

async function write(text: string) {
  if (navigator.clipboard) return navigator.clipboard.writeText(text);
  const fill = (event: ClipboardEvent) => {
    event.clipboardData?.setData("text/plain", text);
    event.preventDefault();
  };
  document.addEventListener("copy", fill);
  const done = document.execCommand("copy");
  document.removeEventListener("copy", fill);
  if (!done) throw new Error("The browser refused to copy.");
}

/** The props of a button that copies `text`, and then says for a moment how it went. */
export function useCopy(text: string, label: string) {
  const [worked, setWorked] = useState<boolean>();
  useEffect(() => {
    if (worked === undefined) return;
    const timer = setTimeout(() => setWorked(undefined), 2000);
    return () => clearTimeout(timer);
  }, [worked]);
  const onClick = () =>
    write(text).then(
      () => setWorked(true),
      () => setWorked(false),
    );
  if (worked === undefined) return { icon: "copy", label, onClick } as const;
  if (worked) return { icon: "check", label: "Copied", onClick } as const;
  return { icon: "alert", label: "Could not copy. Select the text instead.", onClick } as const;
}
