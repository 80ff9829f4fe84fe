//! Gathers where a query's words are, from the segments that cover a conversation.

use crate::english;
use crate::query::{Lookup, Query};
use crate::segment::{self, Outline, Segment, Uses};

/// What one use of the very word adds to a count. A longer word that starts with it adds one.
pub(crate) const WHOLE: u8 = 2;
/// The postings that one search reads, about two bytes each. Past this, its most frequent words count
/// only in the newer segments.
const POSTINGS_BYTES: usize = 600_000;

#[derive(Clone, Copy)]
pub(crate) struct Hit {
    pub place: u32,
    pub uses: Uses,
    pub is_exact: bool,
}

/// Where one word of the query is.
pub(crate) struct Found {
    pub hits: Vec<Hit>,
    /// How many messages have it, with an estimate for the segments that were not read.
    pub spread: f64,
}

/// A word's terms in one segment, each with its postings.
type Terms<'a> = Vec<(&'a [u8], &'a [u8])>;

pub struct Finder<'a> {
    pub(crate) query: &'a Query,
    pub(crate) outlines: Vec<Outline>,
    /// For each word of the query.
    pub(crate) found: Vec<Found>,
}

impl<'a> Finder<'a> {
    /// Takes segments in their order, each with the place of its first message. They need have only the
    /// pages that hold the query's lookups.
    pub fn new(query: &'a Query, segments: &[(usize, Segment)]) -> Self {
        let end = segments.last().map_or(0, |(start, last)| start + last.outlines.len() / 2);
        let mut outlines = Vec::with_capacity(end);
        for (start, segment) in segments {
            outlines.resize(*start, Outline { length: 0, digest: Outline::ABSENT });
            let (pairs, _) = segment.outlines.as_chunks();
            outlines.extend(pairs.iter().map(|&[length, digest]| Outline { length, digest }));
        }

        let in_each_segment = |lookups: &[Lookup]| -> Vec<Terms> {
            let terms = |segment| lookups.iter().flat_map(|it| look_up(segment, it)).collect();
            segments.iter().map(|(_, segment)| terms(segment)).collect()
        };
        let words = query.lookups().chunk_by(|a, b| a.word == b.word);
        let words: Vec<_> = words.map(in_each_segment).collect();
        let sizes: Vec<usize> = words.iter().map(|terms| terms.iter().map(size).sum()).collect();
        let allowance = allowance(sizes.clone());

        let mut found = Vec::new();
        for ((terms, whole), wanted) in words.iter().zip(sizes).zip(&query.words) {
            let (mut hits, mut read) = (Vec::with_capacity(whole.min(allowance) / 2), whole);
            let mut segments = terms.iter().zip(segments).peekable();
            while let Some((old, _)) =
                segments.next_if(|(terms, _)| read - size(terms) >= allowance)
            {
                read -= size(old);
            }
            for (terms, (start, _)) in segments {
                add_hits(&mut hits, &wanted.term, terms, *start, &outlines);
            }
            let spread = hits.len() as f64 * whole as f64 / read.max(1) as f64;
            found.push(Found { hits, spread });
        }
        Self { query, outlines, found }
    }

    /// The places of the last messages, whatever their words, newest first.
    pub fn latest(&self, limit: usize) -> Vec<usize> {
        let is_there = |place: &usize| self.outlines[*place].digest != Outline::ABSENT;
        (0..self.outlines.len()).rev().filter(is_there).take(limit).collect()
    }
}

fn size(terms: &Terms) -> usize {
    terms.iter().map(|(_, postings)| postings.len()).sum()
}

/// The most that is read for one word: the frequent ones share what the rarer ones leave.
fn allowance(mut sizes: Vec<usize>) -> usize {
    sizes.sort_unstable();
    let mut left = POSTINGS_BYTES;
    for (place, size) in sizes.iter().enumerate() {
        let share = left / (sizes.len() - place);
        if *size > share {
            return share;
        }
        left -= size;
    }
    POSTINGS_BYTES
}

fn add_hits(hits: &mut Vec<Hit>, wanted: &str, terms: &Terms, start: usize, outlines: &[Outline]) {
    let before = hits.len();
    for (term, postings) in terms {
        let is_exact = *term == wanted.as_bytes();
        if !is_exact && str::from_utf8(term).is_ok_and(english::is_common) {
            continue;
        }
        let worth = if is_exact { WHOLE } else { 1 };
        for (place, uses) in segment::postings(postings) {
            if outlines.get(start + place).is_some_and(|it| it.digest != Outline::ABSENT) {
                let uses = Uses { said: uses.said * worth, asked: uses.asked * worth, ..uses };
                hits.push(Hit { place: (start + place) as u32, uses, is_exact });
            }
        }
    }
    if terms.len() > 1 {
        let mut mixed = hits.split_off(before);
        mixed.sort_by_key(|hit| hit.place);
        mixed.dedup_by(|next, kept| {
            if next.place == kept.place {
                kept.uses.add(next.uses);
                kept.is_exact |= next.is_exact;
            }
            next.place == kept.place
        });
        hits.append(&mut mixed);
    }
}

fn look_up<'a>(
    segment: &'a Segment,
    lookup: &Lookup,
) -> impl Iterator<Item = (&'a [u8], &'a [u8])> {
    let after = segment.pages.partition_point(|page| page.first_term <= lookup.first);
    let pages = segment.pages[after.saturating_sub(1)..].iter();
    let terms = pages.flat_map(|page| segment::terms(&page.body));
    terms
        .skip_while(|(term, _)| **term < *lookup.first)
        .take_while(|(term, _)| **term <= *lookup.last)
}
