//! From a text to its words. Stored indexes depend on these rules, so a change to them, or to
//! `english`, needs a migration that empties `search_segments`.

use std::borrow::Cow;

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

/// Of a longer word, only the start counts.
const WORD_BYTES: usize = 64;
/// Starts a [`Kind::Link`], which keeps those apart from the words that they start with.
const LINK: char = '-';

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Kind {
    Word,
    /// A piece of a word in camelCase.
    Part,
    /// Two words that punctuation joins, as in an address, a date or an id.
    Link,
    /// Some characters in a row of a script without spaces, and the length of that whole row.
    Gram {
        length: usize,
        row: usize,
    },
}

/// Takes off accents, and gives each letter one form but for the case of ASCII.
pub(crate) fn fold(text: &str) -> Cow<'_, str> {
    if text.is_ascii() {
        return text.into();
    }
    let mut folded = String::with_capacity(text.len());
    for c in text.nfkd().filter(|c| !is_ornament(*c)).nfc() {
        if c.is_ascii() {
            folded.push(c);
            continue;
        }
        for c in c.to_lowercase() {
            match c {
                'ß' => folded.push_str("ss"),
                'æ' => folded.push_str("ae"),
                'œ' => folded.push_str("oe"),
                'ø' => folded.push('o'),
                'ł' => folded.push('l'),
                'đ' => folded.push('d'),
                'ı' => folded.push('i'),
                'ς' => folded.push('σ'),
                '’' => folded.push('\''),
                '؟' => folded.push('?'),
                c => folded.push(c),
            }
        }
    }
    folded.into()
}

/// The `Name` of a folded text that opens with `Name: `, and the rest.
pub(crate) fn label(text: &str) -> (&str, &str) {
    let end = text.bytes().take(40).position(|byte| byte == b':');
    let halves = end.map(|end| text.split_at(end)).filter(|(label, rest)| {
        let is_spaced = rest.chars().nth(1).is_some_and(|c| c.is_whitespace() || !c.is_ascii());
        is_spaced && label.split_whitespace().count() <= 3 && !label.contains(['?', '\n'])
    });
    halves.unwrap_or(("", text))
}

/// Each sentence of a folded text, and whether it asks something.
pub(crate) fn sentences(text: &str) -> impl Iterator<Item = (&str, bool)> {
    let mut rest = text;
    std::iter::from_fn(move || {
        let mut ends = rest.match_indices(['.', '!', '?', '\n', '。']);
        // A mark inside a number or an address ends nothing.
        let end = ends.find_map(|(at, mark)| {
            let end = at + mark.len();
            let is_inside = rest.as_bytes().get(end).is_some_and(u8::is_ascii_graphic);
            (!is_inside || mark == "\n").then_some(end)
        });
        let sentence;
        (sentence, rest) = rest.split_at(end.unwrap_or(rest.len()));
        (!sentence.is_empty()).then(|| (sentence, sentence.trim_end_matches('!').ends_with('?')))
    })
}

/// Gives each word of a folded text, in lower case.
pub(crate) fn split(text: &str, mut take: impl FnMut(&str, Kind)) {
    let (mut word, mut link, mut rest) = (String::new(), String::new(), text);
    while let Some(first) = rest.chars().next() {
        let run = |belongs: fn(char) -> bool| rest.find(|c| !belongs(c)).unwrap_or(rest.len());
        let piece;
        if is_letter(first) {
            let mut end = run(is_letter);
            // Or `won't` would be a form of `win`.
            if rest.get(end - 1..end + 2).is_some_and(|it| it.eq_ignore_ascii_case("n't")) {
                end += 2;
            }
            (piece, rest) = rest.split_at(end);
            word.clear();
            word.push_str(piece.split_at(piece.floor_char_boundary(WORD_BYTES)).0);
            word.make_ascii_lowercase();
            take(&word, Kind::Word);
            parts(piece, &word, &mut take);
            if !link.is_empty() {
                link.push_str(&word);
                take(&link, Kind::Link);
                link.clear();
            }
            if rest.starts_with(is_joint) {
                link.extend([LINK].into_iter().chain(word.chars()).chain([LINK]));
            }
            continue;
        }
        if is_unspaced(first) {
            (piece, rest) = rest.split_at(run(is_unspaced));
            grams(piece, &mut take);
        } else {
            (piece, rest) = rest.split_at(first.len_utf8());
            if is_emoji(first) {
                take(piece, Kind::Word);
            }
        }
        if !is_joint(first) {
            link.clear();
        }
    }
}

fn parts(written: &str, lower: &str, take: &mut impl FnMut(&str, Kind)) {
    let bytes = written.as_bytes();
    if written.len() > WORD_BYTES || !bytes.iter().all(u8::is_ascii_alphabetic) {
        return;
    }
    let mut start = 0;
    for at in 1..=bytes.len() {
        let is_hump = |next: &u8| next.is_ascii_uppercase() && bytes[at - 1].is_ascii_lowercase();
        if bytes.get(at).map_or(start > 0, is_hump) {
            take(lower.get(start..at).unwrap_or_default(), Kind::Part);
            start = at;
        }
    }
}

fn grams(text: &str, take: &mut impl FnMut(&str, Kind)) {
    let starts: Vec<_> = text.char_indices().map(|(at, _)| at).chain([text.len()]).collect();
    for length in 1..=longest_gram(text) {
        for window in starts.windows(length + 1) {
            let gram = text.get(window[0]..window[length]).unwrap_or_default();
            take(gram, Kind::Gram { length, row: starts.len() - 1 });
        }
    }
}

/// Thai and its neighbours are alphabets, in which two characters say too little.
pub(crate) fn longest_gram(text: &str) -> usize {
    if text.starts_with(|c| c < '\u{3000}') { 3 } else { 2 }
}

fn is_letter(c: char) -> bool {
    c.is_ascii_alphanumeric()
        || !c.is_ascii() && !is_unspaced(c) && (c.is_alphanumeric() || is_combining_mark(c))
}

fn is_joint(c: char) -> bool {
    matches!(c, '-' | '_' | '.' | '@' | '/' | ':' | '+' | '=' | '#')
}

/// Thai, Lao, Burmese, Khmer, Japanese, Chinese, and Korean, whose words take suffixes.
fn is_unspaced(c: char) -> bool {
    matches!(u32::from(c),
        0xE00..=0xEFF | 0x1000..=0x109F | 0x1780..=0x17FF | 0x3005..=0x3007 | 0x3041..=0x30FA
        | 0x30FC..=0x30FF | 0x3400..=0x9FFF | 0xAC00..=0xD7AF | 0x20000..=0x323AF)
}

fn is_emoji(c: char) -> bool {
    matches!(u32::from(c), 0x2600..=0x27BF | 0x2B50..=0x2B55 | 0x1F300..=0x1F3FA | 0x1F400..=0x1FAFF)
}

/// Accents, the vowel marks of Hebrew and Arabic, and characters that do not show.
fn is_ornament(c: char) -> bool {
    matches!(u32::from(c),
        0xAD | 0x300..=0x36F | 0x591..=0x5BD | 0x5BF | 0x5C1..=0x5C2 | 0x5C7 | 0x640 | 0x64B..=0x65F
        | 0x670 | 0x200B..=0x200F | 0xFE00..=0xFE0F | 0xFEFF)
}
