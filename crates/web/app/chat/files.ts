// Taking files in: the server's limits, said before anything is uploaded, and dropping.

import { type DragEvent, useState } from "react";

const MOST_FILES = 20;
const MOST_MEGABYTES = 50;

/** Those of `offered` that may join `held`, and why any may not. */
export async function admit(offered: File[], held: number) {
  const files: File[] = [];
  const reasons = new Set<string>();
  for (const file of offered) {
    if (held + files.length >= MOST_FILES) {
      reasons.add(`A message takes ${MOST_FILES} files. Send the rest in another.`);
    } else if (file.size > MOST_MEGABYTES * 1e6) {
      reasons.add(
        `${file.name} is over the limit of ${MOST_MEGABYTES} MB. Compress it or split it.`,
      );
    } else {
      try {
        // A copy, since the file may change or move before the message leaves.
        files.push(new File([await file.arrayBuffer()], file.name, { type: file.type }));
      } catch {
        reasons.add(`${file.name} cannot be read. If it is a folder, pack it into an archive.`);
      }
    }
  }
  return { files, problem: [...reasons].slice(0, 3).join(" ") };
}

/** Whether files are being dragged over an element, and the props that make it take them. */
export function useDrop(onFiles: (files: File[]) => void) {
  const [dropping, setDropping] = useState(false);
  const withFiles = (handle: (event: DragEvent) => void) => (event: DragEvent) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    handle(event);
  };
  const dropProps = {
    onDragOver: withFiles(() => setDropping(true)),
    onDragLeave: withFiles((event) =>
      setDropping(event.currentTarget.contains(event.relatedTarget as Node | null)),
    ),
    onDrop: withFiles((event) => {
      setDropping(false);
      onFiles([...event.dataTransfer.files]);
    }),
  };
  return { dropping, dropProps };
}
