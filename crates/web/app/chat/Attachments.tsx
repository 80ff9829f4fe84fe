// A message's files: pictures inline, with a viewer, and the rest as chips.

import { type ReactNode, useEffect, useState } from "react";
import { type Attachment, fileUrl } from "../api";
import { Button, Dialog, formatSize, Icon } from "../ui";
import "./Attachments.css";

const isPicture = (type: string) => /^image\/(png|jpeg|gif|webp|avif)$/.test(type);

export function Attachments({ files }: { files: Attachment[] }) {
  if (files.length === 0) return null;
  return (
    <div className="attachments">
      {files.map((file) => (
        <Attached key={file.id} file={file} />
      ))}
    </div>
  );
}

function Attached({ file }: { file: Attachment }) {
  const [broken, setBroken] = useState(false);
  const [viewing, setViewing] = useState(false);
  const url = fileUrl(file.id);
  if (broken || !isPicture(file.media_type)) {
    return (
      <a className="file-chip" href={url} download={file.name}>
        <Icon name="download" />
        <Label file={file} />
      </a>
    );
  }
  const download = (
    <Button icon="download" href={url} download={file.name}>
      Download
    </Button>
  );
  return (
    <>
      <button type="button" className="attached-picture" onClick={() => setViewing(true)}>
        <img
          src={url}
          alt={file.name}
          loading="lazy"
          decoding="async"
          onError={() => setBroken(true)}
        />
      </button>
      {viewing && (
        <Dialog
          title={file.name}
          className="picture-viewer"
          actions={download}
          onClose={() => setViewing(false)}
        >
          <img src={url} alt={file.name} />
        </Dialog>
      )}
    </>
  );
}

/** Files that are still on this device. `action` gives each one a button. */
export function LocalFiles({
  files,
  action,
}: {
  files: File[];
  action?: (file: File) => ReactNode;
}) {
  if (files.length === 0) return null;
  return (
    <div className="attachments">
      {files.map((file, place) => (
        <span key={place} className="file-chip">
          {isPicture(file.type) ? <Thumbnail file={file} /> : <Icon name="file" />}
          <Label file={file} />
          {action?.(file)}
        </span>
      ))}
    </div>
  );
}

function Thumbnail({ file }: { file: File }) {
  const [url, setUrl] = useState<string>();
  useEffect(() => {
    const made = URL.createObjectURL(file);
    setUrl(made);
    return () => URL.revokeObjectURL(made);
  }, [file]);
  return <img src={url} alt="" />;
}

function Label({ file }: { file: { name: string; size: number } }) {
  return (
    <span className="file-chip-label">
      <span className="truncate">{file.name}</span> <small>{formatSize(file.size)}</small>
    </span>
  );
}
