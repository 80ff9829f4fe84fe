//! From a text to its terms.

use std::collections::HashMap;

use rust_stemmers::{Algorithm, Stemmer};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

/// Remembers the stems of the words that it has met, since stemming is most of the work.
#[derive(Default)]
pub(crate) struct Reader(HashMap<String, String>);

impl Reader {
    pub fn read(&mut self, text: &str, mut take: impl FnMut(&str)) {
        let plain = text.nfkd().filter(|c| !matches!(c, '\u{300}'..='\u{36F}')).nfc();
        let (mut word, mut before) = (String::new(), None);
        for c in plain.flat_map(char::to_lowercase).chain([' ']) {
            if !is_unspaced(c) && (c.is_alphanumeric() || is_combining_mark(c)) {
                word.push(c);
            } else if !word.is_empty() {
                let stem =
                    |word: &String| Stemmer::create(Algorithm::English).stem(word).into_owned();
                take(self.0.entry(std::mem::take(&mut word)).or_insert_with_key(stem));
            }
            if is_unspaced(c) {
                take(&c.to_string());
                if let Some(before) = before {
                    take(&format!("{before}{c}"));
                }
            }
            before = is_unspaced(c).then_some(c);
        }
    }
}

fn is_unspaced(c: char) -> bool {
    matches!(u32::from(c), 0xE00..=0xEFF | 0x3040..=0x9FFF | 0xAC00..=0xD7AF | 0x20000..=0x323AF)
}
