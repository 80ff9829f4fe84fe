//! A conversation's segments: which there are, and building, loading and saving one.

use std::ops::Range;

use wakeful_journal::{Attachment, ConversationId, Time, UserId};
use wakeful_search::{Builder, Page, Segment};

use crate::Result;
use crate::sql::{Row, Sql};

/// A new segment ends at this many messages, or once their texts are this long.
const BUILD_MESSAGES: u64 = 4096;
const BUILD_BYTES: u64 = 1_000_000;

/// A segment and its messages' times.
pub(super) struct Piece {
    pub first_seq: u64,
    pub segment: Segment,
    pub times: Vec<Time>,
}

pub(super) struct Stored {
    pub seqs: Range<u64>,
    pub bytes: u64,
}

pub(super) struct Layout {
    pub conversation: ConversationId,
    pub user: UserId,
    pub version: u64,
    /// In the order of their messages.
    pub segments: Vec<Stored>,
    /// The number that the next message will have.
    pub end: u64,
    /// The length of the first texts after the last segment.
    pub tail_bytes: u64,
}

impl Layout {
    pub async fn read(sql: &Sql, id: &ConversationId) -> Result<Option<Self>> {
        // First, so that a change to anything read later shows as a newer version.
        let version = version(sql, id).await?;
        let list = "SELECT first_seq, last_seq + 1, bytes FROM search_segments
                    WHERE conversation_id = $1 ORDER BY first_seq";
        let read =
            |row: &mut Row| Ok(Stored { seqs: row.next()?..row.next()?, bytes: row.next()? });
        let segments = sql.all(list, &[id], read).await?;
        let tail = segments.last().map_or(1, |last| last.seqs.end);
        let select = "SELECT user_id, message_seq + 1, (
                          SELECT CAST(COALESCE(SUM(octet_length(text)), 0) AS BIGINT) FROM messages
                          WHERE conversation_id = $1 AND seq >= $2 AND seq < $3)
                      FROM conversations WHERE id = $1";
        let row = sql.row(select, &[id, &tail, &(tail + BUILD_MESSAGES)]).await?;
        let Some(mut row) = row else { return Ok(None) };
        let (user, end, tail_bytes) = (row.next()?, row.next()?, row.next()?);
        Ok(Some(Self { conversation: id.clone(), user, version, segments, end, tail_bytes }))
    }

    /// The messages that no segment has.
    pub fn gaps(&self) -> Vec<Range<u64>> {
        let starts = [1].into_iter().chain(self.segments.iter().map(|it| it.seqs.end));
        let ends = self.segments.iter().map(|it| it.seqs.start).chain([self.end]);
        starts.zip(ends).map(|(start, end)| start..end).filter(|gap| !gap.is_empty()).collect()
    }
}

pub(super) async fn version(sql: &Sql, id: &ConversationId) -> Result<u64> {
    let select = "SELECT version FROM search_versions WHERE conversation_id = $1";
    Ok(sql.value::<Option<u64>>(select, &[id]).await?.unwrap_or(0))
}

impl Piece {
    pub fn seqs(&self) -> Range<u64> {
        self.first_seq..self.first_seq + self.times.len() as u64
    }

    /// Indexes the first messages of a gap, and at least one.
    pub async fn build(sql: &Sql, id: &ConversationId, gap: &Range<u64>) -> Result<Self> {
        let (mut end, mut bytes) = (gap.end.min(gap.start + BUILD_MESSAGES), 0);
        let sizes = "SELECT seq, CAST(octet_length(text) AS BIGINT) FROM messages
                     WHERE conversation_id = $1 AND seq >= $2 AND seq < $3 ORDER BY seq";
        let read = |row: &mut Row| Ok((row.next::<u64>()?, row.next::<u64>()?));
        for (seq, size) in sql.all(sizes, &[id, &gap.start, &end], read).await? {
            bytes += size;
            if bytes >= BUILD_BYTES {
                end = seq + 1;
                break;
            }
        }

        let select = "SELECT seq, at, role, files, text FROM messages
                      WHERE conversation_id = $1 AND seq >= $2 AND seq < $3 AND reacts_to IS NULL ORDER BY seq";
        let read = |row: &mut Row| {
            let (seq, at, role): (u64, Time, String) = (row.next()?, row.next()?, row.next()?);
            let (files, mut text): (Vec<Attachment>, String) = (row.json()?, row.next()?);
            files.iter().for_each(|file| text.extend(["\n", &file.name]));
            Ok((seq, at, role == "system", text))
        };
        let messages = sql.all(select, &[id, &gap.start, &end], read).await?;
        let (mut builder, mut times) = (Builder::default(), Vec::new());
        let mut time = messages.first().map(|(_, at, ..)| *at).unwrap_or_default();
        let mut messages = messages.into_iter().peekable();
        for seq in gap.start..end {
            match messages.next_if(|(next, ..)| *next == seq) {
                Some((_, at, is_aside, text)) => {
                    builder.add(&text, is_aside);
                    time = at;
                }
                None => builder.skip(),
            }
            times.push(time);
        }
        Ok(Self { first_seq: gap.start, segment: builder.finish(), times })
    }

    /// Makes one of the stored segments that cover these messages.
    pub async fn merge(sql: &Sql, id: &ConversationId, seqs: &Range<u64>) -> Result<Self> {
        let select = "SELECT first_seq, outlines, times FROM search_segments
                      WHERE conversation_id = $1 AND first_seq >= $2 AND first_seq < $3 ORDER BY first_seq";
        let (mut segments, mut times) = (Vec::new(), Vec::new());
        for mut piece in sql.all(select, &[id, &seqs.start, &seqs.end], Self::read).await? {
            let pages = "SELECT first_term, body FROM search_pages
                         WHERE conversation_id = $1 AND first_seq = $2 ORDER BY first_term";
            let read = |row: &mut Row| Ok(Page { first_term: row.next()?, body: row.next()? });
            piece.segment.pages = sql.all(pages, &[id, &piece.first_seq], read).await?;
            segments.push(piece.segment);
            times.extend(piece.times);
        }
        Ok(Self { first_seq: seqs.start, segment: Segment::merge(&segments), times })
    }

    /// From the columns `first_seq`, `outlines` and `times`. It has no pages yet.
    pub fn read(row: &mut Row) -> Result<Self> {
        let (first_seq, outlines) = (row.next()?, row.next()?);
        let times = row.next::<Option<Vec<u8>>>()?.unwrap_or_default();
        let times = times.as_chunks().0.iter().map(|at| Time(i64::from_le_bytes(*at))).collect();
        Ok(Self { first_seq, segment: Segment { outlines, pages: Vec::new() }, times })
    }

    /// It takes the place of any segments within it.
    pub async fn save(&self, sql: &Sql, user: &UserId, id: &ConversationId) -> Result<()> {
        let (first, last) = (self.first_seq, self.seqs().end - 1);
        let delete = "DELETE FROM search_segments WHERE conversation_id = $1 AND first_seq >= $2 AND first_seq <= $3";
        sql.run(delete, &[id, &first, &last]).await?;
        let (earliest, latest) =
            (self.times.iter().min().copied(), self.times.iter().max().copied());
        let times: Vec<_> = self.times.iter().flat_map(|at| at.0.to_le_bytes()).collect();
        let bytes = (self.segment.bytes() + times.len()) as u64;
        sql.run(
            "INSERT INTO search_segments (conversation_id, user_id, first_seq, last_seq, earliest, latest, bytes, outlines, times)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)",
            &[id, user, &first, &last, &earliest, &latest, &bytes, &self.segment.outlines, &times],
        )
        .await?;
        for page in &self.segment.pages {
            let insert =
                "INSERT INTO search_pages (conversation_id, user_id, first_seq, first_term, body)
                          VALUES ($1, $2, $3, $4, $5)";
            sql.run(insert, &[id, user, &first, &page.first_term, &page.body]).await?;
        }
        Ok(())
    }
}
