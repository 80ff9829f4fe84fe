/** A file's text, in UTF-8 or in the UTF-16 that its mark names. */
export function decode(bytes: ArrayBuffer): string {
  const mark = bytes.byteLength >= 2 && new DataView(bytes).getUint16(0);
  const encoding = mark === 0xfffe ? "utf-16le" : mark === 0xfeff ? "utf-16be" : "utf-8";
  return new TextDecoder(encoding).decode(bytes).replaceAll("\r\n", "\n");
}
