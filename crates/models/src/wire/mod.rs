//! The three wire formats, and what they share.
//!
//! Each item is rendered from itself and the settings alone, never from its neighbours. That is
//! what makes a request extend the one before.

mod anthropic;
mod chat;
mod json;
mod reply;
mod responses;

use serde_json::Value;
use wakeful_journal::{Aside, Block, Image, Item, Output, Part};
use wakeful_turn::model::{ImageData, Prompt};

use crate::Api;
use crate::model::Model;
use json::{Json, object};
pub(crate) use reply::{OnFragment, Reply, Step};

const IMAGE_DELETED: &str = "[An image was here. It has been deleted.]";
const IMAGE_UNSEEN: &str = "[An image is here, but you cannot see images.]";

pub(crate) struct Format {
    pub route: &'static str,
    pub render: for<'a> fn(&Request<'a>) -> Json<'a>,
    /// Adds one event of the stream to the reply.
    pub take: fn(&mut Reply<'_>, &Value) -> Step,
}

pub(crate) fn format(api: Api) -> Format {
    match api {
        Api::Anthropic => {
            Format { route: "messages", render: anthropic::render, take: anthropic::take }
        }
        Api::OpenaiResponses => {
            Format { route: "responses", render: responses::render, take: responses::take }
        }
        Api::OpenaiChat | Api::Local => {
            Format { route: "chat/completions", render: chat::render, take: chat::take }
        }
    }
}

pub(crate) struct Request<'a> {
    pub model: &'a Model,
    pub prompt: &'a Prompt,
    pub images: &'a ImageData,
}

/// A part of an input or a result, as this model can take it.
#[derive(Clone, Copy)]
enum Content<'a> {
    Text(&'a str),
    Image { media_type: &'a str, bytes: &'a [u8] },
}

impl<'a> Request<'a> {
    /// A warming wants no reply, and this is the least that every provider takes.
    fn max_output(&self) -> u64 {
        if self.prompt.aside == Some(Aside::Warming) { 16 } else { self.model.max_output }
    }

    fn image(&self, image: &'a Image) -> Content<'a> {
        match self.images.get(&image.file) {
            _ if !self.model.images => Content::Text(IMAGE_UNSEEN),
            Some(bytes) => Content::Image { media_type: &image.media_type, bytes },
            None => Content::Text(IMAGE_DELETED),
        }
    }

    fn input(&self, parts: &'a [Part]) -> Vec<Content<'a>> {
        let content = |part: &'a Part| match part {
            Part::Text(text) => Content::Text(text),
            Part::Image(image) => self.image(image),
        };
        parts.iter().map(content).collect()
    }

    fn output(&self, output: &'a Output) -> Vec<Content<'a>> {
        let images = output.images.iter().map(|image| self.image(image));
        [Content::Text(&output.text)].into_iter().chain(images).collect()
    }

    fn system(&self) -> Vec<&'a str> {
        self.prompt.frozen.system.iter().map(|section| section.text.as_str()).collect()
    }

    /// The system text as blocks, with two of Anthropic's four cache markers: after the section
    /// that all bots share, and at the end, where a new window picks up.
    fn marked_system(&self) -> Json<'a> {
        let sections = self.system();
        Json::list(sections.iter().enumerate().map(|(index, &text)| {
            let marked = index == 0 || index + 1 == sections.len();
            object! { "type": "text", "text": text, "cache_control": marked.then(|| self.marker()) }
        }))
    }

    /// The items, and whether each gets one of the other two markers: the end of this request,
    /// and the end of the last one, which may lie further back than the provider looks.
    fn marked_items(&self) -> impl Iterator<Item = (&'a Item, bool)> + use<'a> {
        let items = &self.prompt.items;
        let reply = items.iter().rposition(|item| matches!(**item, Item::Reply(_)));
        let ends = move |next| next == items.len() || Some(next) == reply;
        items.iter().enumerate().map(move |(index, item)| (&**item, ends(index + 1)))
    }

    fn marker(&self) -> Json<'a> {
        object! { "type": "ephemeral", "ttl": self.model.long_cache.then_some("1h") }
    }
}

/// One string, which every server takes, unless there is an image.
fn plain<'a>(contents: &[Content<'a>]) -> Option<Json<'a>> {
    let text = |content: &Content<'a>| match *content {
        Content::Text(text) => Some(text),
        Content::Image { .. } => None,
    };
    match contents {
        [Content::Text(text)] => Some(Json::Text(text)),
        _ => contents.iter().map(text).collect::<Option<_>>().map(Json::Paragraphs),
    }
}

fn data_url<'a>(media_type: &str, bytes: &'a [u8]) -> Json<'a> {
    Json::Base64(format!("data:{media_type};base64,"), bytes)
}

/// A reply without the thinking at its end: providers refuse thinking that led to nothing.
fn replayable(blocks: &[Block]) -> &[Block] {
    let last = blocks.iter().rposition(|block| !matches!(block, Block::Opaque(_)));
    &blocks[..last.map_or(0, |last| last + 1)]
}

/// A string field, or "" if it is anything else.
fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or(0)
}
