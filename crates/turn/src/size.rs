//! How large a prompt is, in tokens: the provider's count where there is one, else an estimate.

use std::sync::Arc;

use wakeful_journal::{Block, Frozen, Item, Part};

use crate::State;

/// For a picture of the largest size that is stored.
const IMAGE: u64 = 1600;
/// For the marks around a message or a call.
const FRAME: u64 = 8;

impl State {
    /// The size of the next request.
    pub fn size(&self) -> u64 {
        let (counted, tokens) =
            self.heard.measured.unwrap_or_else(|| (0, self.frozen.as_deref().map_or(0, frozen)));
        tokens.saturating_add(items(self.items.get(counted..).unwrap_or_default()))
    }
}

/// Four ASCII characters make about a token, and any other character about one.
pub(crate) fn text(text: &str) -> u64 {
    // Every step measures the window, and the first test is many times quicker than the count.
    let ascii =
        if text.is_ascii() { text.len() } else { text.bytes().filter(u8::is_ascii).count() };
    (ascii.div_ceil(4) + (text.chars().count() - ascii)) as u64
}

pub(crate) fn frozen(frozen: &Frozen) -> u64 {
    let tools =
        frozen.tools.iter().map(|tool| FRAME + text(&tool.description) + text(&tool.schema));
    tools.chain(frozen.system.iter().map(|section| text(&section.text))).sum()
}

pub(crate) fn items<'a>(items: impl IntoIterator<Item = &'a Arc<Item>>) -> u64 {
    let part = |part: &Part| if let Part::Text(words) = part { text(words) } else { IMAGE };
    let sizes = items.into_iter().map(|item| match &**item {
        Item::Input { parts, .. } => FRAME + parts.iter().map(part).sum::<u64>(),
        Item::Reply(reply) => blocks(reply),
        Item::Results(results) => results
            .iter()
            .map(|result| {
                FRAME + text(&result.output.text) + IMAGE * result.output.images.len() as u64
            })
            .sum(),
    });
    sizes.sum()
}

pub(crate) fn blocks(blocks: &[Block]) -> u64 {
    let sizes = blocks.iter().map(|block| match block {
        Block::Text { text: words, .. } | Block::Opaque(words) => FRAME + text(words),
        Block::Call(call) => FRAME + text(&call.arguments),
    });
    sizes.sum()
}
