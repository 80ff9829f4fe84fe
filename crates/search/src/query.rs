//! What a search looks for.

use crate::english;
use crate::words::{self, Kind};

/// Later ones are left out.
const MOST_WORDS: usize = 48;
/// A stem this long also finds the longer ones that start with it: `photo` finds `photography`.
const NEAR_BYTES: usize = 4;
/// The weight of a link, and of one character of a Chinese sentence.
const HINT: f32 = 0.5;
/// Pronouns, particles and the like. A query that has one is a sentence, and not a single word.
const COMMON_HAN: &str = "的了是我你您他她它们們在有不这這那哪吗嗎呢吧什么麼谁誰和也就都很个個";

pub struct Query {
    pub(crate) words: Vec<Wanted>,
    pub(crate) is_question: bool,
    phrase: String,
    lookups: Vec<Lookup>,
}

pub(crate) struct Wanted {
    pub term: String,
    pub weight: f32,
}

/// The terms from `first` to `last`, which count towards one word of the query.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Lookup {
    pub(crate) word: usize,
    pub first: Vec<u8>,
    pub last: Vec<u8>,
}

impl Query {
    /// For text that is still being typed: its last word may be the start of a longer one.
    pub fn typed(text: &str) -> Self {
        Self::read(text, text.ends_with(char::is_alphanumeric))
    }

    pub(crate) fn read(text: &str, is_unfinished: bool) -> Self {
        let text = words::fold(text.trim());
        let is_sentence = text.contains(|c| c == '?' || COMMON_HAN.contains(c));
        let (mut found, mut last) = (Vec::new(), None);
        words::split(&text, |word, kind| {
            let weight = match kind {
                Kind::Word => 1.0,
                Kind::Gram { length, row } if length == row.min(words::longest_gram(word)) => 1.0,
                Kind::Gram { length: 1, .. } if is_sentence && word.starts_with(is_han) => HINT,
                Kind::Link => HINT,
                Kind::Gram { .. } | Kind::Part => return,
            };
            if kind != Kind::Link {
                last = (kind == Kind::Word && is_unfinished).then(|| word.to_owned());
            }
            found.push((word.to_owned(), weight));
        });
        let opening = found.first().filter(|_| found.len() > 2);
        let is_question = text.ends_with(['?', '吗', '嗎', '呢'])
            || opening.is_some_and(|(word, _)| english::opens_a_question(word));
        if !found.iter().all(|(word, _)| is_common(word)) {
            found.retain(|(word, _)| !is_common(word));
        }

        let phrase = text.to_ascii_lowercase();
        let mut query = Self { words: Vec::new(), is_question, phrase, lookups: Vec::new() };
        for (word, weight) in found {
            query.want(&word, weight, last.as_ref() == Some(&word));
        }
        // A lookup that another one holds would count its terms twice.
        query.lookups.sort_by(|a, b| (a.word, &a.first, &b.last).cmp(&(b.word, &b.first, &a.last)));
        query.lookups.dedup_by(|next, kept| next.word == kept.word && next.last <= kept.last);
        query
    }

    fn want(&mut self, text: &str, weight: f32, is_unfinished: bool) {
        let term = english::stem(text);
        let word = self.words.iter().position(|known| known.term == term);
        let word = word.unwrap_or(self.words.len());
        if word == MOST_WORDS {
            return;
        }
        let mut look_up = |first: &str, is_start: bool| {
            // No byte of UTF-8 is this high.
            let last = first.bytes().chain(is_start.then_some(0xFF)).collect();
            self.lookups.push(Lookup { word, first: first.into(), last });
        };
        let is_long = term.len() >= NEAR_BYTES && term.chars().count() >= NEAR_BYTES;
        look_up(&term, is_long && term.chars().all(char::is_alphabetic) && !is_common(text));
        let typed = if is_unfinished { text.chars().count() } else { 0 };
        if typed >= 2 {
            look_up(text, true);
        }
        if typed >= NEAR_BYTES {
            english::stems_ahead(text).for_each(|stem| look_up(&stem, false));
        }
        if word == self.words.len() {
            self.words.push(Wanted { term, weight });
        }
    }

    pub fn lookups(&self) -> &[Lookup] {
        &self.lookups
    }

    /// Whether the text has the whole query as it was written, and not inside a longer word.
    pub fn is_quoted_in(&self, text: &str) -> bool {
        let text = words::fold(text).to_ascii_lowercase();
        let is_letter = |at: usize| text.as_bytes().get(at).is_some_and(u8::is_ascii_alphanumeric);
        let is_edge = |at: usize| at == 0 || !is_letter(at - 1) || !is_letter(at);
        text.match_indices(&self.phrase).any(|(at, found)| is_edge(at) && is_edge(at + found.len()))
    }
}

fn is_common(word: &str) -> bool {
    english::is_common(word) || word.chars().all(|c| COMMON_HAN.contains(c))
}

fn is_han(c: char) -> bool {
    matches!(c, '\u{3400}'..='\u{9FFF}')
}
