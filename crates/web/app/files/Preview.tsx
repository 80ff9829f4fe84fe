// Shows a file without running any of it. HTML is text, and SVG is drawn only as an image.

import { useEffect, useState } from "react";
import { api, computerFileUrl, explain, type FolderEntry } from "../api";
import { Markdown } from "../chat/Markdown";
import { Button, Empty, formatDateTime, formatSize, Notice, Sheet, Spinner } from "../ui";
import { LongText } from "../ui/LongText";
import { Stack } from "../ui/Section";
import { decode } from "./decode";
import { isMarkdown, isPicture, MOST_BYTES, playableType } from "./kind";

const MOST_TEXT_BYTES = 5_000_000;
/** Longer Markdown is shown as plain text, which can be drawn a part at a time. */
const MOST_MARKDOWN = 200_000;

interface Props {
  path: string;
  file: FolderEntry;
}

export function Preview({ path, file, onClose }: Props & { onClose: () => void }) {
  return (
    <Sheet title={file.name} className="preview" onClose={onClose}>
      <Stack>
        <div className="preview-facts">
          <p className="field-hint">
            {formatSize(file.size)} · {formatDateTime(file.modified_at)}
          </p>
          {file.size <= MOST_BYTES && (
            <Button icon="download" href={computerFileUrl(path)} download={file.name}>
              Download
            </Button>
          )}
        </div>
        <Content path={path} file={file} />
      </Stack>
    </Sheet>
  );
}

function Content({ path, file }: Props) {
  const [broken, setBroken] = useState(false);
  const onError = () => setBroken(true);
  const type = playableType(file.name);

  if (file.size > MOST_BYTES) {
    return <NoPreview why="It is over 50 MB, too large to fetch. Ask a bot to split it." />;
  }
  if (broken) return <NoPreview why="This browser could not show it. Download it instead." />;
  if (isPicture(file.name)) {
    return <img src={computerFileUrl(path)} alt={file.name} onError={onError} />;
  }
  if (type) return <Player path={path} type={type} onError={onError} />;
  if (file.size > MOST_TEXT_BYTES) return <NoPreview why="It is too large. Download it instead." />;
  return <Text path={path} />;
}

function NoPreview({ why }: { why: string }) {
  return (
    <Empty icon="file" title="No preview">
      {why}
    </Empty>
  );
}

/** Fetches the file once. Fetching it again at each reconnection would restart a player. */
function useBytes(path: string): { bytes?: ArrayBuffer; error?: string } {
  const [state, setState] = useState({});
  useEffect(() => {
    api
      .computerFile(path)
      .then(async (blob) => setState({ bytes: await blob.arrayBuffer() }))
      .catch((error) => setState({ error: explain(error) }));
  }, [path]);
  return state;
}

function Waiting({ error }: { error?: string }) {
  return error ? <Notice tone="danger">{error}</Notice> : <Spinner fill />;
}

/** Plays from memory, so that seeking works. The type is from our own list, never the file's. */
function Player({ path, type, onError }: { path: string; type: string; onError: () => void }) {
  const { bytes, error } = useBytes(path);
  const [url, setUrl] = useState<string>();
  useEffect(() => {
    if (!bytes) return;
    const made = URL.createObjectURL(new Blob([bytes], { type }));
    setUrl(made);
    return () => URL.revokeObjectURL(made);
  }, [bytes, type]);

  if (!url) return <Waiting error={error} />;
  const Media = type.startsWith("audio") ? "audio" : "video";
  return <Media src={url} controls onError={onError} />;
}

function Text({ path }: { path: string }) {
  const { bytes, error } = useBytes(path);
  if (!bytes) return <Waiting error={error} />;
  const text = decode(bytes);
  if (text === "") return <Empty icon="file" title="This file is empty" />;
  if (text.includes("\0")) return <NoPreview why="It is not text. Download it instead." />;
  if (isMarkdown(path) && text.length <= MOST_MARKDOWN) return <Markdown text={text} />;
  return <LongText text={text} lines={1000} />;
}
