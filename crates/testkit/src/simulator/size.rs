//! The provider's count of tokens, which is somewhat over the engine's estimate, as a real one may be.

use std::sync::Arc;

use wakeful_journal::{Block, Frozen, Item, Output, Part};

#[derive(Clone, Copy, Debug, Default)]
pub struct Size {
    pub tokens: u64,
    pub images: usize,
}

impl Size {
    pub fn of(frozen: &Frozen, items: &[Arc<Item>]) -> Self {
        let mut size = Self::default();
        for tool in &frozen.tools {
            size.add_text(&tool.description);
            size.add_text(&tool.schema);
        }
        frozen.system.iter().for_each(|section| size.add_text(&section.text));
        for item in items {
            match &**item {
                Item::Input { parts, .. } => size.add_parts(parts),
                Item::Reply(blocks) => size.add_blocks(blocks),
                Item::Results(results) => results.iter().for_each(|r| size.add_output(&r.output)),
            }
        }
        size
    }

    pub fn add_text(&mut self, text: &str) {
        self.tokens += 10 + text.len() as u64 / 3;
    }

    fn add_images(&mut self, count: usize) {
        self.images += count;
        self.tokens += 1600 * count as u64;
    }

    pub fn add_parts(&mut self, parts: &[Part]) {
        for part in parts {
            match part {
                Part::Text(text) => self.add_text(text),
                Part::Image(_) => self.add_images(1),
            }
        }
    }

    pub fn add_blocks(&mut self, blocks: &[Block]) {
        for block in blocks {
            match block {
                Block::Text { text, .. } | Block::Opaque(text) => self.add_text(text),
                Block::Call(call) => self.add_text(&call.arguments),
            }
        }
    }

    pub fn add_output(&mut self, output: &Output) {
        self.add_text(&output.text);
        self.add_images(output.images.len());
    }
}
