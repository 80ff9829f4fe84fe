//! A reply as it streams in, in no provider's format.

use serde_json::{Map, Value};
use wakeful_journal::{Money, Usage};
use wakeful_turn::model::{Completion, Finish, Fragment, Piece};

pub(crate) type OnFragment<'a> = &'a mut (dyn FnMut(Fragment<'_>) + Send);

/// What one event of a stream meant.
pub(crate) enum Step {
    /// A keep-alive, or anything else that the model did not write.
    Idle,
    Progress,
    Done,
    Failed(Value),
}

impl Step {
    pub(super) fn progress_if(wrote: bool) -> Self {
        if wrote { Self::Progress } else { Self::Idle }
    }
}

pub(crate) struct Reply<'a> {
    pub(super) drafts: Vec<Draft>,
    /// Set once the provider has said why the model stopped.
    pub finish: Option<Finish>,
    pub(super) declined: bool,
    pub(super) usage: Option<Usage>,
    pub(super) cost: Option<Money>,
    on_fragment: OnFragment<'a>,
}

/// A piece that may still grow.
#[derive(Default)]
pub(super) struct Draft {
    pub kind: Kind,
    /// Its place in the stream, if the provider gave one.
    pub index: Option<u64>,
    pub id: String,
    pub tool: String,
    /// The text, or a call's arguments.
    pub text: String,
    /// What is sent back untouched: unknown fields, or all the fields of thinking.
    pub fields: Map<String, Value>,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Kind {
    #[default]
    Text,
    Call,
    /// Left out, unless it becomes whole and signed.
    Thinking,
    Signed,
}

impl Draft {
    /// Keeps the fields of `object` that Wakeful has no use for.
    pub fn keep(&mut self, object: &Value, known: &[&str]) {
        for (key, value) in object.as_object().into_iter().flatten() {
            if !value.is_null() && !known.contains(&key.as_str()) {
                self.fields.insert(key.clone(), value.clone());
            }
        }
    }
}

/// Adds to a field that streams in as pieces of a string.
pub(super) fn append(fields: &mut Map<String, Value>, key: &str, more: &str) {
    match fields.get_mut(key) {
        Some(Value::String(text)) => text.push_str(more),
        _ => _ = fields.insert(key.to_owned(), more.into()),
    }
}

impl<'a> Reply<'a> {
    pub fn new(on_fragment: OnFragment<'a>) -> Self {
        let drafts = Vec::new();
        Self { drafts, finish: None, declined: false, usage: None, cost: None, on_fragment }
    }

    pub fn len(&self) -> usize {
        self.drafts.len()
    }

    pub(super) fn open(&mut self, kind: Kind, index: Option<u64>) -> usize {
        self.drafts.push(Draft { kind, index, ..Draft::default() });
        self.drafts.len() - 1
    }

    pub(super) fn latest(&self, wanted: impl Fn(&Draft) -> bool) -> Option<usize> {
        self.drafts.iter().rposition(wanted)
    }

    /// Adds to a draft's text or arguments.
    pub(super) fn write(&mut self, at: usize, more: &str) -> Step {
        let index = self.drafts[..at].iter().filter(|draft| draft.kind == Kind::Call).count();
        let draft = &mut self.drafts[at];
        draft.text.push_str(more);
        if draft.kind == Kind::Call && !more.is_empty() {
            (self.on_fragment)(Fragment { index, tool: &draft.tool, json: more });
        }
        Step::progress_if(!more.is_empty())
    }

    pub fn into_completion(self) -> Completion {
        let finish = if self.declined { Finish::Declined } else { self.finish.unwrap_or_default() };
        let piece = |Draft { kind, id, tool, text, fields, .. }| {
            let extra = (!fields.is_empty()).then(|| Value::Object(fields).to_string());
            match kind {
                Kind::Text => Some(Piece::Text { text, extra }),
                // A tool that takes no arguments is often called with none at all.
                Kind::Call if text.is_empty() && finish == Finish::Complete => {
                    Some(Piece::Call { id, tool, arguments: "{}".to_owned(), extra })
                }
                Kind::Call => Some(Piece::Call { id, tool, arguments: text, extra }),
                Kind::Thinking => None,
                Kind::Signed => extra.map(Piece::Opaque),
            }
        };
        Completion {
            pieces: self.drafts.into_iter().filter_map(piece).collect(),
            finish,
            // Servers that do not count report zeros.
            usage: self.usage.filter(|usage| usage.input() > 0),
            cost: self.cost,
        }
    }
}
