// How a file is shown, going by its name. Whatever is not listed is text, or nothing, never a page.

/** The most that the server moves in either direction. */
export const MOST_BYTES = 50_000_000;

const PICTURES = ["avif", "bmp", "gif", "ico", "jpeg", "jpg", "png", "svg", "webp"];

const MEDIA = new Map([
  ["aac", "audio/aac"],
  ["flac", "audio/flac"],
  ["m4a", "audio/mp4"],
  ["mp3", "audio/mpeg"],
  ["ogg", "audio/ogg"],
  ["opus", "audio/ogg"],
  ["wav", "audio/wav"],
  ["m4v", "video/mp4"],
  ["mov", "video/quicktime"],
  ["mp4", "video/mp4"],
  ["webm", "video/webm"],
]);

const ending = (name: string) => /\.([^.]+)$/.exec(name)?.[1]?.toLowerCase() ?? "";

export const isPicture = (name: string) => PICTURES.includes(ending(name));
export const isMarkdown = (name: string) => ["md", "markdown"].includes(ending(name));
/** The media type of a sound or a video. */
export const playableType = (name: string) => MEDIA.get(ending(name));

export const within = (folder: string, name: string) => (folder ? `${folder}/${name}` : name);
