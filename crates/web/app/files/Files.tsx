// The computer's home: browse it, look at its files, and move files in and out.

import { type DragEvent, useRef, useState } from "react";
import { api, computerFileUrl, type Folder, type FolderEntry, useResource } from "../api";
import { Button, Empty, formatSize, formatWhen, href, Icon, IconButton, Notice, Page } from "../ui";
import { Loaded } from "../ui/Loaded";
import { isPicture, MOST_BYTES, within } from "./kind";
import { Preview } from "./Preview";
import { useUploads } from "./useUploads";
import "./Files.css";

const collator = new Intl.Collator(undefined, { numeric: true });

/** Folders first, and in each kind the hidden ones last. */
function inOrder(a: FolderEntry, b: FolderEntry): number {
  const rank = (entry: FolderEntry) => (entry.is_folder ? 0 : 2) + Number(entry.name[0] === ".");
  return rank(a) - rank(b) || collator.compare(a.name, b.name);
}

export default function Files({ path }: { path: string }) {
  const folder = useResource(`folder/${path}`, () => api.folder(path));
  const { progress, failures, upload, uploadDropped } = useUploads(path, folder.reload);
  const [dropping, setDropping] = useState(false);
  const picker = useRef<HTMLInputElement>(null);

  function onDrag(event: DragEvent) {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    setDropping(event.type === "dragover");
    if (event.type === "drop") uploadDropped(event.dataTransfer);
  }

  const actions = (
    <>
      <IconButton icon="refresh" label="Refresh" onClick={folder.reload} />
      <Button icon="upload" onClick={() => picker.current?.click()}>
        Upload
      </Button>
      <input
        ref={picker}
        hidden
        multiple
        type="file"
        onChange={({ target }) => {
          upload([...(target.files ?? [])]);
          target.value = "";
        }}
      />
    </>
  );

  return (
    // biome-ignore lint/a11y/noStaticElementInteractions: the Upload button does the same
    <div
      className={dropping ? "files files-dropping" : "files"}
      onDragOver={onDrag}
      onDragLeave={onDrag}
      onDrop={onDrag}
    >
      <Page
        title="Files"
        back={path ? href.files(path.split("/").slice(0, -1).join("/")) : undefined}
        actions={actions}
      >
        <Breadcrumbs path={path} />
        {progress && (
          <Notice action={<progress aria-label="Sent" value={progress.share || 0} />}>
            Uploading {progress.name}
          </Notice>
        )}
        {failures.length > 0 && <Notice tone="danger">{failures.join(" ")}</Notice>}
        <Loaded from={folder}>{(data) => <Listing key={path} path={path} folder={data} />}</Loaded>
      </Page>
    </div>
  );
}

function Breadcrumbs({ path }: { path: string }) {
  const names = path.split("/").filter(Boolean);
  return (
    <nav aria-label="Folders above">
      <ol className="breadcrumbs">
        {["Home", ...names].map((name, depth) => {
          const to = href.files(names.slice(0, depth).join("/"));
          return (
            <li key={to}>
              {depth > 0 && <Icon name="chevron-right" size={16} />}
              <a href={to} className="truncate" aria-current={depth === names.length && "page"}>
                {name}
              </a>
            </li>
          );
        })}
      </ol>
    </nav>
  );
}

function Listing({ path, folder }: { path: string; folder: Folder }) {
  const [shown, setShown] = useState<FolderEntry>();
  if (folder.items.length === 0) {
    return (
      <Empty icon="folder" title="This folder is empty">
        Your bots keep their work here. Drop in a file to hand it to them.
      </Empty>
    );
  }
  return (
    <>
      {folder.truncated && (
        <Notice tone="warning">
          This folder holds more than the {folder.items.length.toLocaleString()} items shown. Ask a
          bot to find what is missing.
        </Notice>
      )}
      <ul className="entries" aria-label="In this folder">
        {folder.items.toSorted(inOrder).map((entry) => (
          <Entry
            key={entry.name}
            entry={entry}
            path={within(path, entry.name)}
            onShow={() => setShown(entry)}
          />
        ))}
      </ul>
      {shown && (
        <Preview path={within(path, shown.name)} file={shown} onClose={() => setShown(undefined)} />
      )}
    </>
  );
}

function Entry({ entry, path, onShow }: { entry: FolderEntry; path: string; onShow: () => void }) {
  const { name, is_folder, size, modified_at } = entry;
  const line = (
    <>
      <span className="entry-icon">
        <Icon name={is_folder ? "folder" : isPicture(name) ? "image" : "file"} />
      </span>
      <span className="truncate">{name}</span>{" "}
      <span className="field-hint">
        {is_folder ? "Folder" : formatSize(size)} · {formatWhen(modified_at)}
      </span>
    </>
  );
  if (is_folder) {
    return (
      <li>
        <a className="entry" href={href.files(path)}>
          {line}
        </a>
      </li>
    );
  }
  return (
    <li>
      <button type="button" className="entry" onClick={onShow}>
        {line}
      </button>
      {size <= MOST_BYTES && (
        <IconButton
          icon="download"
          label={`Download ${name}`}
          href={computerFileUrl(path)}
          download={name}
        />
      )}
    </li>
  );
}
