//! Finds texts by their words, in any script. It does no I/O.
//!
//! [`rank`] is for a list at hand. For a conversation, a [`Builder`] makes [`Segment`]s to be kept,
//! and a [`Finder`] ranks their messages for a [`Query`].

mod english;
mod finder;
mod query;
mod ranking;
mod segment;
#[cfg(test)]
mod tests;
mod words;

pub use finder::Finder;
pub use query::{Lookup, Query};
pub use segment::{Builder, Page, Segment};

/// The places of the texts that have a word of the query, best first by BM25. If none has, the last
/// word is taken as the start of one.
pub fn rank<'a>(query: &str, texts: impl IntoIterator<Item = &'a str>) -> Vec<usize> {
    let mut builder = Builder::default();
    texts.into_iter().for_each(|text| builder.add(text, false));
    let segments = [(0, builder.finish())];
    let find = |query: Query| Finder::new(&query, &segments).all();
    let found = find(Query::read(query, false));
    if found.is_empty() { find(Query::typed(query)) } else { found }
}
