//! Scores messages: all of them by BM25, and then the best again together with the talk around them.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::finder::{Finder, Found, Hit, WHOLE};
use crate::segment::Outline;

/// How many of the best by BM25 are scored again. So are all that have a word rarer than `RARE`.
const SEEDS: usize = 400;
const RARE: usize = 16;
/// What a word counts for in the message before and the one before that, and in the two after.
const BEFORE: [f32; 2] = [0.1, 0.2];
const AFTER: [f32; 2] = [0.2, 0.1];
/// What a word of a question counts for in the message that asks, and more in the one that follows.
const ASKED: f32 = 0.5;
const ANSWERED: f32 = 0.7;
/// The weight of the topic: the words of this many messages on each side, fading with distance.
const TOPIC: f32 = 0.3;
const TOPIC_REACH: usize = 8;
/// The factor for a message that opens with `Name: `, when the query has that name.
const NAMED: f32 = 1.7;
/// A message of no more words than this may be filler, so the one beyond it counts as nearly as close.
const BRIEF: u8 = 3;
const PAST_BRIEF: f32 = 0.9;
/// A message is a repeat if it is like one of this many before it.
const REPEAT_REACH: usize = 4;
/// Messages with more places than this between them are never neighbours.
const FARTHEST: usize = 64;

struct Scorer<'a> {
    outlines: &'a [Outline],
    /// The hits of each word, and what it weighs.
    words: Vec<(&'a [Hit], f32)>,
    /// What one count is worth in a message of each length.
    worth: [f32; 256],
}

struct Neighbour {
    place: usize,
    /// How many messages part it from the one that is scored.
    between: usize,
    closeness: f32,
}

struct Scored {
    place: usize,
    score: f32,
    /// The weight of the words that it has itself.
    own: f32,
}

impl Finder<'_> {
    /// The places of the best messages of a conversation. Of equals, the newest comes first.
    pub fn best(&self, limit: usize) -> Vec<usize> {
        let scorer = Scorer::new(self);
        let mut places = scorer.seeds(SEEDS.max(limit));
        // An answer need not have any word of its question.
        if self.query.is_question {
            for seed in places.clone().into_iter().filter(|seed| scorer.is_talk(*seed)) {
                let near = scorer.before(seed, BEFORE.len()).chain(scorer.after(seed, AFTER.len()));
                places.extend(near.map(|it| it.place));
            }
        }
        places.sort_unstable_by_key(|place| Reverse(*place));
        places.dedup();
        let mut scored: Vec<_> = places.into_iter().map(|place| scorer.score(place)).collect();
        scored.sort_by(|a, b| b.score.total_cmp(&a.score));
        // Whatever is said around others, the first place is for the fullest match.
        if let Some(fullest) =
            (0..scored.len()).min_by(|a, b| scored[*b].own.total_cmp(&scored[*a].own))
        {
            scored[..=fullest].rotate_right(1);
        }
        scored.into_iter().take(limit).map(|it| it.place).collect()
    }

    /// The places of all texts that match, each judged alone. Equals keep their order.
    pub(crate) fn all(&self) -> Vec<usize> {
        let scores = Scorer::new(self).alone(1.0);
        let mut places: Vec<_> = (0..scores.len()).filter(|place| scores[*place] > 0.0).collect();
        places.sort_by(|a, b| scores[*b].total_cmp(&scores[*a]));
        places
    }
}

impl<'a> Scorer<'a> {
    fn new(finder: &'a Finder) -> Self {
        let (mut said, mut length) = (0_u32, 0_u64);
        for outline in &finder.outlines {
            said += u32::from(outline.digest > Outline::ASIDE);
            length += u64::from(outline.length) * u64::from(outline.digest > Outline::ASIDE);
        }
        let usual = (length as f32 / said.max(1) as f32).max(1.0);
        let worth = std::array::from_fn(|length| {
            1.0 / f32::from(WHOLE) / (0.5 + 0.5 * length as f32 / usual).min(4.0)
        });
        let words = finder.found.iter().zip(&finder.query.words);
        let words = words.map(|(Found { hits, spread }, word)| {
            let rarity = ((f64::from(said).max(*spread) + 1.0) / (spread + 0.5)).ln();
            (&hits[..], word.weight * rarity as f32)
        });
        Self { outlines: &finder.outlines, words: words.collect(), worth }
    }

    /// How often a hit's message says its word, and asks about it, allowing for its length.
    fn counts(&self, hit: &Hit) -> (f32, f32) {
        let worth = self.worth[usize::from(self.outlines[hit.place as usize].length)];
        (f32::from(hit.uses.said) * worth, f32::from(hit.uses.asked) * worth)
    }

    /// The BM25 of every place.
    fn alone(&self, for_label: f32) -> Vec<f32> {
        let mut scores = vec![0.0; self.outlines.len()];
        for (hits, weight) in &self.words {
            for hit in *hits {
                let (said, asked) = self.counts(hit);
                scores[hit.place as usize] += weight * saturate(said + asked);
            }
        }
        for hit in self.words.iter().flat_map(|(hits, _)| *hits).filter(|hit| hit.uses.in_label) {
            scores[hit.place as usize] *= for_label;
        }
        scores
    }

    fn seeds(&self, count: usize) -> Vec<usize> {
        let (mut best, mut floor) = (BinaryHeap::new(), 0);
        // The bits of positive numbers are in the order of the numbers.
        for (place, score) in self.alone(NAMED).into_iter().map(f32::to_bits).enumerate().rev() {
            if score > floor {
                best.push(Reverse((score, place)));
                if best.len() > count {
                    floor = best.pop().map_or(0, |Reverse((score, _))| score);
                }
            }
        }
        let rare =
            self.words.iter().filter(|(hits, _)| hits.len() < RARE).flat_map(|(hits, _)| *hits);
        let best = best.into_iter().map(|Reverse((_, place))| place);
        best.chain(rare.map(|hit| hit.place as usize)).collect()
    }

    fn score(&self, place: usize) -> Scored {
        let reach = if self.is_talk(place) { TOPIC_REACH } else { 0 };
        let before: Vec<_> = self.before(place, reach).collect();
        let after: Vec<_> = self.after(place, reach).collect();
        let [first, last] = [&before, &after].map(|side| side.last().map_or(place, |it| it.place));
        let (mut score, mut own, mut factor) = (0.0, 0.0, 1.0);
        for (hits, weight) in &self.words {
            let (mut close, mut topic) = (0.0, 0.0);
            let hits = &hits[hits.partition_point(|hit| (hit.place as usize) < first)..];
            for hit in hits.iter().take_while(|hit| hit.place as usize <= last) {
                let (at, (said, asked)) = (hit.place as usize, self.counts(hit));
                if at == place {
                    close += said + ASKED * asked;
                    topic += said + asked;
                    own += if hit.is_exact { *weight } else { weight / f32::from(WHOLE) };
                    factor = if hit.uses.in_label { NAMED } else { factor };
                    continue;
                }
                let (side, shares) = if at < place { (&before, BEFORE) } else { (&after, AFTER) };
                let Some(&Neighbour { between, closeness, .. }) =
                    side.iter().find(|it| it.place == at)
                else {
                    continue;
                };
                let answered = if at < place && between == 0 { ANSWERED * asked } else { 0.0 };
                close +=
                    closeness * (shares.get(between).unwrap_or(&0.0) * (said + asked) + answered);
                topic += (said + asked) * (TOPIC_REACH - between) as f32 / (TOPIC_REACH + 1) as f32;
            }
            score += weight * (saturate(close) + TOPIC * saturate(topic));
        }
        Scored { place, score: score * factor, own }
    }

    /// Asides and repeats are passed over, so that an "ok" does not part a question from its answer.
    fn is_talk(&self, place: usize) -> bool {
        let outline = self.outlines[place];
        outline.digest > Outline::ASIDE
            && !self.outlines[place.saturating_sub(REPEAT_REACH)..place].contains(&outline)
    }

    fn before(&self, place: usize, reach: usize) -> impl Iterator<Item = Neighbour> {
        self.walk((0..place).rev(), reach)
    }

    fn after(&self, place: usize, reach: usize) -> impl Iterator<Item = Neighbour> {
        self.walk(place + 1..self.outlines.len(), reach)
    }

    /// A brief message takes no room, unless it follows one that took none.
    fn walk(
        &self,
        places: impl Iterator<Item = usize>,
        reach: usize,
    ) -> impl Iterator<Item = Neighbour> {
        let (mut between, mut is_past_brief) = (0, false);
        places.take(FARTHEST).filter(|place| self.is_talk(*place)).map_while(move |place| {
            let closeness = if is_past_brief { PAST_BRIEF } else { 1.0 };
            let neighbour = (between < reach).then_some(Neighbour { place, between, closeness });
            is_past_brief = !is_past_brief && self.outlines[place].length <= BRIEF;
            between += usize::from(!is_past_brief);
            neighbour
        })
    }
}

fn saturate(count: f32) -> f32 {
    count / (count + 1.0)
}
