//! The index of some messages in a row: for each term, the places of the messages that have it.

use std::collections::{BTreeMap, HashMap};

use crate::english;
use crate::words::{self, Kind};

/// A page ends before the term that would take it past this size.
const PAGE_BYTES: usize = 3500;

#[derive(Debug, Default, PartialEq)]
pub struct Segment {
    /// Two bytes for each message: see `Outline`.
    pub outlines: Vec<u8>,
    /// In the order of their terms.
    pub pages: Vec<Page>,
}

#[derive(Debug, PartialEq)]
pub struct Page {
    pub first_term: Vec<u8>,
    /// Terms, each followed by its postings, all with their lengths in front.
    pub body: Vec<u8>,
}

/// What ranking needs to know of a message besides its terms.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Outline {
    /// In words that are not common.
    pub length: u8,
    /// Tells repeats from other messages, unless it is one of the two values below.
    pub digest: u8,
}

impl Outline {
    pub const ABSENT: u8 = 0;
    pub const ASIDE: u8 = 1;
}

/// How one message uses one term.
#[derive(Clone, Copy, Default)]
pub(crate) struct Uses {
    pub said: u8,
    pub asked: u8,
    pub in_label: bool,
}

impl Uses {
    pub fn add(&mut self, more: Self) {
        self.said = self.said.saturating_add(more.said);
        self.asked = self.asked.saturating_add(more.asked);
        self.in_label |= more.in_label;
    }

    fn pack(self) -> u8 {
        self.said.min(15) | self.asked.min(7) << 4 | u8::from(self.in_label) << 7
    }

    fn unpack(byte: u8) -> Self {
        Self { said: byte & 15, asked: byte >> 4 & 7, in_label: byte >> 7 == 1 }
    }
}

/// Each posting is the distance from the one before, and a byte of [`Uses`].
#[derive(Default)]
struct Postings {
    bytes: Vec<u8>,
    last: usize,
}

impl Postings {
    fn add(&mut self, place: usize, mut uses: Uses) {
        match self.bytes.pop_if(|_| place == self.last) {
            Some(earlier) => uses.add(Uses::unpack(earlier)),
            None => put_number(&mut self.bytes, place - self.last),
        }
        self.bytes.push(uses.pack());
        self.last = place;
    }
}

#[derive(Clone, Copy)]
struct Word {
    term: usize,
    is_common: bool,
    is_nod: bool,
}

#[derive(Default)]
pub struct Builder {
    outlines: Vec<u8>,
    /// Spares stemming a word twice, which is most of the work.
    words: HashMap<String, Word>,
    terms: HashMap<String, usize>,
    postings: Vec<Postings>,
}

impl Builder {
    /// An aside can be found, but is no part of the talk around it.
    pub fn add(&mut self, text: &str, is_aside: bool) {
        let (place, text) = (self.outlines.len() / 2, words::fold(text));
        let (label, rest) = words::label(&text);
        let (mut length, mut says_something) = (0_u8, false);
        let sentences = words::sentences(rest).map(|(sentence, asks)| (sentence, asks, false));
        for (sentence, asks, in_label) in [(label, false, true)].into_iter().chain(sentences) {
            let uses = Uses { said: (!asks).into(), asked: asks.into(), in_label };
            words::split(sentence, |word, kind| {
                let word = self.word(word);
                self.postings[word.term].add(place, uses);
                if matches!(kind, Kind::Word | Kind::Gram { length: 1, .. }) && !word.is_common {
                    length = length.saturating_add(1);
                    says_something |= !word.is_nod;
                }
            });
        }
        let digest = if is_aside || !says_something { Outline::ASIDE } else { digest(&text) };
        self.outlines.extend([length, digest]);
    }

    /// Leaves a place empty.
    pub fn skip(&mut self) {
        self.outlines.extend([0, Outline::ABSENT]);
    }

    pub fn finish(self) -> Segment {
        let mut terms: Vec<_> = self.terms.iter().collect();
        terms.sort_unstable();
        let terms = terms.into_iter().map(|(term, at)| (term.as_bytes(), &self.postings[*at]));
        Segment { pages: paginate(terms), outlines: self.outlines }
    }

    fn word(&mut self, text: &str) -> Word {
        if let Some(word) = self.words.get(text) {
            return *word;
        }
        let term = *self.terms.entry(english::stem(text)).or_insert_with(|| {
            self.postings.push(Postings::default());
            self.postings.len() - 1
        });
        let word =
            Word { term, is_common: english::is_common(text), is_nod: english::is_nod(text) };
        self.words.insert(text.to_owned(), word);
        word
    }
}

impl Segment {
    /// One segment of several that follow each other.
    pub fn merge(segments: &[Self]) -> Self {
        let (mut outlines, mut merged) = (Vec::new(), BTreeMap::<_, Postings>::new());
        for segment in segments {
            let start = outlines.len() / 2;
            for (term, bytes) in segment.pages.iter().flat_map(|page| terms(&page.body)) {
                let all = merged.entry(term).or_default();
                postings(bytes).for_each(|(place, uses)| all.add(start + place, uses));
            }
            outlines.extend(&segment.outlines);
        }
        Self { outlines, pages: paginate(merged.iter().map(|(term, all)| (*term, all))) }
    }

    pub fn bytes(&self) -> usize {
        self.outlines.len() + self.pages.iter().map(|page| page.body.len()).sum::<usize>()
    }

    /// Keeps the message at a place from being found.
    pub fn hide(&mut self, place: usize) {
        if let Some(digest) = self.outlines.get_mut(place * 2 + 1) {
            *digest = Outline::ABSENT;
        }
    }
}

/// Digits are left out, so that notices which differ only in a number count as repeats.
fn digest(text: &str) -> u8 {
    let bytes = text.bytes().filter(|byte| !byte.is_ascii_digit());
    let hash = bytes.fold(0_u32, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193));
    (hash % 253) as u8 + 2
}

fn paginate<'a>(terms: impl Iterator<Item = (&'a [u8], &'a Postings)>) -> Vec<Page> {
    let mut pages: Vec<Page> = Vec::new();
    for (term, Postings { bytes, .. }) in terms {
        if pages.last().is_none_or(|page| page.body.len() + term.len() + bytes.len() > PAGE_BYTES) {
            pages.push(Page { first_term: term.to_vec(), body: Vec::new() });
        }
        let Some(Page { body, .. }) = pages.last_mut() else { continue };
        for field in [term, bytes] {
            put_number(body, field.len());
            body.extend(field);
        }
    }
    pages
}

/// Each term of a page, with its postings. A damaged page ends early.
pub(crate) fn terms(mut body: &[u8]) -> impl Iterator<Item = (&[u8], &[u8])> {
    let mut field = move || {
        let length = take_number(&mut body)?;
        body.split_off(..length)
    };
    std::iter::from_fn(move || Some((field()?, field()?)))
}

pub(crate) fn postings(mut bytes: &[u8]) -> impl Iterator<Item = (usize, Uses)> {
    let mut place = 0;
    std::iter::from_fn(move || {
        place += take_number(&mut bytes)?;
        Some((place, Uses::unpack(*bytes.split_off_first()?)))
    })
}

/// Seven bits to a byte, lowest first.
fn put_number(bytes: &mut Vec<u8>, mut number: usize) {
    while number >= 0x80 {
        bytes.push(number as u8 | 0x80);
        number >>= 7;
    }
    bytes.push(number as u8);
}

fn take_number(bytes: &mut &[u8]) -> Option<usize> {
    let mut number = 0;
    for shift in [0, 7, 14, 21] {
        let byte = bytes.split_off_first()?;
        number |= usize::from(byte & 0x7F) << shift;
        if *byte < 0x80 {
            return Some(number);
        }
    }
    None
}
