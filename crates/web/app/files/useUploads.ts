// Sends files to the computer one after another, and asks before replacing one.

import { useRef, useState } from "react";
import { ApiError, api, explain } from "../api";
import { confirm } from "../ui";
import { MOST_BYTES, within } from "./kind";

const CONFLICT = 409;

export function useUploads(folder: string, onUploaded: () => Promise<void>) {
  const [progress, setProgress] = useState<{ name: string; share: number }>();
  const [failures, setFailures] = useState<string[]>([]);
  const queue = useRef(Promise.resolve());

  const fail = (name: string, why: string) =>
    setFailures((earlier) => [...earlier, `${name} was not uploaded. ${why}`]);

  async function send(file: File) {
    const { name } = file;
    if (file.size > MOST_BYTES) return fail(name, "It is over 50 MB. Split or compress it.");
    const put = (replace: boolean) => {
      setProgress({ name, share: 0 });
      return api.putComputerFile(within(folder, name), file, replace, {
        onProgress: (share) => setProgress({ name, share }),
      });
    };
    try {
      await put(false).catch(async (error) => {
        if (!(error instanceof ApiError && error.status === CONFLICT)) throw error;
        const text = `This folder already has ${name}. What it holds now will be lost.`;
        if (await confirm({ title: "Replace the file?", text, action: "Replace", danger: true })) {
          await put(true);
        }
      });
      await onUploaded();
    } catch (error) {
      fail(name, explain(error));
    }
    setProgress(undefined);
  }

  function upload(files: File[]) {
    setFailures([]);
    for (const file of files) queue.current = queue.current.then(() => send(file));
  }

  function uploadDropped({ files, items }: DataTransfer) {
    const entries = [...items].map((item) => item.webkitGetAsEntry());
    const folders = entries.flatMap((entry) => (entry?.isDirectory ? [entry.name] : []));
    upload([...files].filter(({ name }) => !folders.includes(name)));
    for (const name of folders) fail(name, "It is a folder. Drop its files, or zip it first.");
  }

  return { progress, failures, upload, uploadDropped };
}
