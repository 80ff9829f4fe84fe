//! Gathers where a query's words are, from the segments that cover a conversation.

use crate::english;
use crate::query::{Lookup, Query};
use crate::segment::{self, Outline, Segment, Uses};

/// What one use of the very word adds to a count. A longer word that starts with it adds one.
pub(crate) const WHOLE: u8 = 2;

#[derive(Clone, Copy)]
pub(crate) struct Hit {
    pub place: u32,
    pub uses: Uses,
    pub is_exact: bool,
}

pub struct Finder<'a> {
    pub(crate) query: &'a Query,
    pub(crate) outlines: Vec<Outline>,
    /// For each word of the query.
    pub(crate) hits: Vec<Vec<Hit>>,
}

impl<'a> Finder<'a> {
    pub fn new(query: &'a Query) -> Self {
        Self { query, outlines: Vec::new(), hits: vec![Vec::new(); query.words.len()] }
    }

    /// Takes in the next segment, whose first message has the place `start`. It need have only the pages
    /// that hold the query's lookups.
    pub fn add(&mut self, start: usize, segment: &Segment) {
        let (outlines, _) = segment.outlines.as_chunks();
        let end = self.outlines.len().max(start + outlines.len());
        self.outlines.resize(end, Outline { length: 0, digest: Outline::ABSENT });
        for (outline, &[length, digest]) in self.outlines[start..].iter_mut().zip(outlines) {
            *outline = Outline { length, digest };
        }

        for lookups in self.query.lookups().chunk_by(|a, b| a.word == b.word) {
            let wanted = self.query.words[lookups[0].word].term.as_bytes();
            let hits = &mut self.hits[lookups[0].word];
            let (before, mut terms) = (hits.len(), 0);
            for (term, postings) in lookups.iter().flat_map(|lookup| look_up(segment, lookup)) {
                let is_exact = term == wanted;
                if !is_exact && str::from_utf8(term).is_ok_and(english::is_common) {
                    continue;
                }
                let worth = if is_exact { WHOLE } else { 1 };
                terms += 1;
                for (place, uses) in segment::postings(postings) {
                    if outlines.get(place).is_some_and(|[_, digest]| *digest != Outline::ABSENT) {
                        let uses =
                            Uses { said: uses.said * worth, asked: uses.asked * worth, ..uses };
                        hits.push(Hit { place: (start + place) as u32, uses, is_exact });
                    }
                }
            }
            if terms > 1 {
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
    }

    /// The places of the last messages, whatever their words, newest first.
    pub fn latest(&self, limit: usize) -> Vec<usize> {
        let is_there = |place: &usize| self.outlines[*place].digest != Outline::ABSENT;
        (0..self.outlines.len()).rev().filter(is_there).take(limit).collect()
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
