//! Finding messages by their words and their time. `docs/search.md` has the method.

mod indexing;
mod segments;

use std::collections::BTreeMap;
use std::ops::Range;

use wakeful_journal::{ConversationId, Time, UserId};
use wakeful_search::{Finder, Page, Query, Segment};

pub(crate) use indexing::reindex;
use segments::{Layout, Piece};

use crate::messages::{self, PAGE_BYTES};
use crate::sql::Sql;
use crate::{Error, Result, Store, StoredMessage};

/// How often a search starts again because the index changed under it.
const ATTEMPTS: usize = 20;

#[derive(Clone, Debug, Default)]
pub struct Search {
    /// With none, the latest messages are found.
    pub words: String,
    /// The first moment that counts, and the first that no longer does.
    pub from: Option<Time>,
    pub to: Option<Time>,
    pub limit: u64,
}

impl Store {
    /// The best messages first. There are fewer than the limit if their texts are very long.
    pub async fn search(
        &self,
        user: &UserId,
        id: &ConversationId,
        search: Search,
    ) -> Result<Vec<StoredMessage>> {
        let mut may_index = true;
        for _ in 0..ATTEMPTS {
            let (user, conversation, search) = (user.clone(), id.clone(), search.clone());
            let attempt = self.read(move |sql| async move {
                match Layout::read(&sql, &conversation).await?.filter(|it| it.user == user) {
                    None => Ok(Attempt::Found(Vec::new())),
                    Some(layout) if may_index && layout.is_behind() => Ok(Attempt::Behind),
                    Some(layout) => find(&sql, &layout, &search).await,
                }
            });
            match attempt.await? {
                Attempt::Found(messages) => return Ok(messages),
                Attempt::Behind => {
                    // If this fails, as on a full disk, the messages themselves are read.
                    let _ = self.index(id).await;
                    may_index = false;
                }
                Attempt::Changed => drop(self.indexing.lock().await),
            }
        }
        Err(Error::Database("the search index kept changing. Search again".to_owned()))
    }
}

enum Attempt {
    Found(Vec<StoredMessage>),
    Behind,
    Changed,
}

async fn find(sql: &Sql, layout: &Layout, search: &Search) -> Result<Attempt> {
    let (id, query) = (&layout.conversation, Query::typed(&search.words));
    let period = search.from.unwrap_or(Time(i64::MIN))..search.to.unwrap_or(Time(i64::MAX));
    let mut pieces = stored_pieces(sql, id, &query, &period).await?;
    if segments::version(sql, id).await? != layout.version {
        return Ok(Attempt::Changed);
    }
    for mut gap in layout.gaps() {
        while !gap.is_empty() {
            let piece = Piece::build(sql, id, &gap).await?;
            gap.start = piece.seqs().end;
            pieces.insert(piece.first_seq, piece);
        }
    }

    let mut segments = Vec::new();
    for mut piece in pieces.into_values() {
        for (place, _) in piece.times.iter().enumerate().filter(|(_, at)| !period.contains(at)) {
            piece.segment.hide(place);
        }
        segments.push((piece.first_seq as usize, piece.segment));
    }
    let finder = Finder::new(&query, &segments);
    let (limit, has_words) = (search.limit as usize, !search.words.trim().is_empty());
    let (mut found, mut bytes) = (Vec::new(), 0);
    for seq in if has_words { finder.best(limit) } else { finder.latest(limit) } {
        let Some(message) = messages::one(sql, id, seq as u64).await? else { continue };
        bytes += message.text.len() as u64;
        found.push(message);
        if bytes >= PAGE_BYTES {
            break;
        }
    }
    if has_words {
        found.sort_by_cached_key(|message| !query.is_quoted_in(&message.text));
    }
    Ok(Attempt::Found(found))
}

/// The segments that touch the period, with only the pages that the query needs, and with times only
/// where the period cuts through them.
async fn stored_pieces(
    sql: &Sql,
    id: &ConversationId,
    query: &Query,
    period: &Range<Time>,
) -> Result<BTreeMap<u64, Piece>> {
    let select = "SELECT first_seq, outlines, CASE WHEN earliest < $2 OR latest >= $3 THEN times END
                  FROM search_segments WHERE conversation_id = $1 AND latest >= $2 AND earliest < $3";
    let pieces = sql.all(select, &[id, &period.start, &period.end], Piece::read).await?;
    let mut pieces: BTreeMap<_, _> = pieces.into_iter().map(|it| (it.first_seq, it)).collect();
    for lookup in query.lookups() {
        // With CROSS JOIN, SQLite keeps the tables in this order.
        let select = "SELECT p.first_seq, p.first_term, p.body FROM search_segments s CROSS JOIN search_pages p
                      WHERE s.conversation_id = $1 AND s.latest >= $2 AND s.earliest < $3
                      AND p.conversation_id = $1 AND p.first_seq = s.first_seq AND p.first_term <= $5
                      AND p.first_term >= COALESCE((
                          SELECT first_term FROM search_pages
                          WHERE conversation_id = $1 AND first_seq = s.first_seq AND first_term <= $4
                          ORDER BY first_term DESC LIMIT 1), $4)";
        let pages = sql
            .all(select, &[id, &period.start, &period.end, &lookup.first, &lookup.last], |row| {
                Ok((row.next::<u64>()?, Page { first_term: row.next()?, body: row.next()? }))
            })
            .await?;
        for (first_seq, page) in pages {
            let Some(Piece { segment: Segment { pages, .. }, .. }) = pieces.get_mut(&first_seq)
            else {
                continue;
            };
            if let Err(at) = pages.binary_search_by(|it| it.first_term.cmp(&page.first_term)) {
                pages.insert(at, page);
            }
        }
    }
    Ok(pieces)
}
