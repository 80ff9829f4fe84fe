// Markdown into tokens, within limits: some input costs the lexer quadratic time or all of its stack.

import { Lexer, type Token } from "marked";

const MOST_CHARS = 100_000;
const MOST_DEPTH = 24;
/** For one paragraph: its length times the number of marks in it, which bounds the lexer's work. */
const MOST_WORK = 2_000_000;
const MOST_MS = 250;

class BoundedLexer extends Lexer {
  #depth = 0;
  #deadline = performance.now() + MOST_MS;

  override blockTokens(source: string, tokens: Token[] = [], clipped?: boolean) {
    return this.#nested(() => super.blockTokens(source, tokens, clipped)) as ReturnType<
      Lexer["lex"]
    >;
  }

  override inlineTokens(source: string, tokens: Token[] = []) {
    const marks = source.match(/[*_~`[\]<!\\&@]/g)?.length ?? 0;
    if (marks * source.length <= MOST_WORK)
      return this.#nested(() => super.inlineTokens(source, tokens));
    tokens.push({ type: "text", raw: source, text: source });
    return tokens;
  }

  #nested(work: () => Token[]) {
    if (++this.#depth > MOST_DEPTH || performance.now() > this.#deadline)
      throw new RangeError("Too costly");
    const tokens = work();
    this.#depth--;
    return tokens;
  }
}

/** Gives nothing for text that is past the limits, which is then shown as it is. */
export function lex(text: string): Token[] | undefined {
  if (text.length > MOST_CHARS) return undefined;
  try {
    return new BoundedLexer({ gfm: true, breaks: true }).lex(text.replace(/^\uFEFF/, ""));
  } catch {
    return undefined;
  }
}

const ENTITIES = new Map(
  Object.entries({
    amp: "&",
    lt: "<",
    gt: ">",
    quot: '"',
    apos: "'",
    nbsp: "\u00a0",
    ndash: "–",
    mdash: "—",
    hellip: "…",
    copy: "©",
    rarr: "→",
  }),
);

/** The lexer leaves entities to an HTML parser, and there is none here. */
export function decode(text: string): string {
  return text.replace(/&(?:([a-z]+)|#(\d{1,7}|x[\da-f]{1,6}));/gi, (whole, name, number) => {
    if (name) return ENTITIES.get(name) ?? whole;
    const point = Number(`0${number}`);
    return point > 0 && point <= 0x10ffff ? String.fromCodePoint(point) : whole;
  });
}

/** Markdown as one line, without its commonest marks. */
export function unmarked(text: string): string {
  return text
    .replace(/^```.*|\*\*|`+|^#{1,6} |^\|[-|: ]*$|^\||\|$/gm, "")
    .replace(/\s+/g, " ")
    .trim();
}

/** The start of a message, for quotes and announcements. */
export function gist(text: string, length = 200): string {
  const letters = [...unmarked(text.slice(0, length * 2))];
  return letters.slice(0, length).join("") + (letters.length > length ? "…" : "");
}
