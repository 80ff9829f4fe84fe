//! What a bot is doing: its turns, and each one's steps, read from the journal.

use std::collections::BTreeMap;

use axum::extract::{Path, State};
use axum::{Extension, Json};
use serde::Deserialize;
use utoipa::IntoParams;
use wakeful_journal::{
    Block, CallId, ConversationId, Entry, Event, Hold, Output, Reason, Time, UserId,
};
use wakeful_store::TurnSummary;

use super::request::{Id, Query};
use super::shapes::{
    CallSummary, Exit, List, Step, StepKind, StepState, Timeline, Tokens, Turn, stamp,
};
use super::{Problem, Shared};

/// Of each step's arguments and output.
const MAX_TEXT_BYTES: usize = 20_000;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Range {
    /// The least `after_seq`.
    after: Option<u64>,
    /// One more than the greatest `after_seq`.
    before: Option<u64>,
}

/// Lists the latest 1,000 turns in a range of messages, oldest first.
#[utoipa::path(get, path = "/v1/conversations/{id}/turns", operation_id = "list_turns", params(("id" = String, Path), Range),
    responses((status = OK, description = "The turns", body = List<Turn>), Problem))]
pub async fn list(
    State(app): Shared,
    Extension(user): Extension<UserId>,
    Id(id): Id<ConversationId>,
    Query(range): Query<Range>,
) -> Result<Json<List<Turn>>, Problem> {
    app.store.conversation(&user, &id).await?;
    let turns = app
        .store
        .turns(&user, &id, range.after.unwrap_or(0), range.before.unwrap_or(u64::MAX))
        .await?;
    Ok(Json(turns.into_iter().map(Turn::from).collect()))
}

/// Gives each step of a turn.
#[utoipa::path(get, path = "/v1/conversations/{id}/turns/{turn}", operation_id = "show_turn",
    params(("id" = String, Path), ("turn" = u64, Path)),
    responses((status = OK, description = "The timeline", body = Timeline), Problem))]
pub async fn show(
    State(app): Shared,
    Extension(user): Extension<UserId>,
    path: Result<Path<(ConversationId, u64)>, axum::extract::rejection::PathRejection>,
) -> Result<Json<Timeline>, Problem> {
    let Path((id, turn)) = path.map_err(|_| wakeful_store::Error::NotFound("turn"))?;
    let (turn, entries) = app.store.turn(&user, &id, turn).await?;
    let mut steps = Steps::default();
    entries.into_iter().for_each(|entry| steps.add(entry));
    Ok(Json(Timeline { turn: turn.into(), steps: steps.all }))
}

#[derive(Default)]
struct Steps {
    all: Vec<Step>,
    /// The places of the steps that have not ended.
    asking: Option<usize>,
    calls: BTreeMap<CallId, usize>,
    /// After the turn's end, only what becomes of its calls still counts.
    is_over: bool,
}

impl Steps {
    fn add(&mut self, Entry { at, event, .. }: Entry) {
        match event {
            Event::CallStarted { call, .. } => {
                let step = self.calls.get(&call).and_then(|place| self.all.get_mut(*place));
                // An attempt after a crash is the same step.
                if let Some(step) = step.filter(|step| step.ended_at.is_some()) {
                    (step.started_at, step.ended_at) = (stamp(at), None);
                }
            }
            Event::CallBackgrounded { call, .. } => {
                if let Some(step) = self.calls.get(&call).and_then(|place| self.all.get_mut(*place))
                {
                    step.state = StepState::Background;
                }
            }
            Event::CallSettled { call, output, .. } => self.settle(&call, output, at),
            _ if self.is_over => {}

            Event::ModelStarted { model } => {
                self.asking = Some(self.begin(StepKind::Model, model, at))
            }
            Event::ModelReplied { blocks, usage, cost } => {
                if let Some(step) = self.answer(StepState::Done, at) {
                    step.tokens = Some(Tokens {
                        input: usage.input(),
                        cached: usage.cache_read,
                        output: usage.output,
                    });
                    step.cost = Some(cost.dollars());
                    let texts = blocks.iter().filter_map(|block| {
                        if let Block::Text { text, .. } = block { Some(&**text) } else { None }
                    });
                    step.output = Some(cut(texts.collect::<Vec<_>>().join("\n\n")))
                        .filter(|text| !text.is_empty());
                }
                for block in blocks {
                    let Block::Call(call) = block else { continue };
                    let place = self.begin(StepKind::Call, call.tool, at);
                    // It takes no time until it starts.
                    (self.all[place].arguments, self.all[place].ended_at) =
                        (Some(cut(call.arguments)), Some(stamp(at)));
                    self.calls.insert(call.id, place);
                }
            }
            Event::ModelFailed { fault, .. } => {
                if let Some(step) = self.answer(StepState::Failed, at) {
                    step.output = Some(fault.detail);
                }
            }
            Event::Resumed { .. } if self.answer(StepState::Dropped, at).is_some() => {
                self.note("The server restarted", at)
            }
            Event::TurnEnded(_) => {
                self.answer(StepState::Dropped, at);
                self.is_over = true;
            }
            Event::TurnContinued => self.note("A background command ended", at),
            Event::FellBack => self.note("The fallback model took over", at),
            Event::Held(Hold::NoModel) => self.note("Paused until there is a model", at),
            Event::Held(Hold::SpendingCap { .. }) => self.note("Paused at the spending cap", at),
            Event::WindowOpened(window) => match window.reason {
                Reason::First | Reason::New => {}
                Reason::ModelChanged => self.note("The model changed", at),
                Reason::Overflow => self.note("Older messages were left out to make room", at),
                Reason::TooManyImages => self.note("Older pictures were left out", at),
                Reason::Refused => self.note("What the provider refused was left out", at),
                Reason::Restored => self.note("What was left out was put back", at),
            },
            _ => {}
        }
    }

    fn begin(&mut self, kind: StepKind, title: String, at: Time) -> usize {
        let (ended_at, arguments, output, images, tokens, cost) = Default::default();
        self.all.push(Step {
            kind,
            title,
            started_at: stamp(at),
            ended_at,
            state: StepState::Running,
            arguments,
            output,
            images,
            tokens,
            cost,
        });
        self.all.len() - 1
    }

    fn end(&mut self, place: Option<usize>, state: StepState, at: Time) -> Option<&mut Step> {
        let step = self.all.get_mut(place?)?;
        (step.state, step.ended_at) = (state, Some(stamp(at)));
        Some(step)
    }

    fn answer(&mut self, state: StepState, at: Time) -> Option<&mut Step> {
        let place = self.asking.take();
        self.end(place, state, at)
    }

    fn settle(&mut self, call: &CallId, output: Output, at: Time) {
        let state = match output {
            Output { is_unknown: true, .. } => StepState::Unknown,
            Output { is_error: true, .. } => StepState::Failed,
            _ => StepState::Done,
        };
        let place = self.calls.remove(call);
        if let Some(step) = self.end(place, state, at) {
            step.images = output.images.iter().map(|image| image.file.to_string()).collect();
            step.output = Some(cut(output.text));
        }
    }

    fn note(&mut self, title: &str, at: Time) {
        let place = self.begin(StepKind::Note, title.to_owned(), at);
        self.end(Some(place), StepState::Done, at);
    }
}

fn cut(mut text: String) -> String {
    if text.len() > MAX_TEXT_BYTES {
        text.truncate(text.floor_char_boundary(MAX_TEXT_BYTES));
        text.push('…');
    }
    text
}

impl From<TurnSummary> for Turn {
    fn from(turn: TurnSummary) -> Self {
        use wakeful_journal::Exit as Stored;
        let exit = |exit| match exit {
            Stored::Done => Exit::Done,
            Stored::Interrupted => Exit::Interrupted,
            Stored::Stopped => Exit::Stopped,
            Stored::OutOfSteps => Exit::OutOfSteps,
            Stored::OutOfTime => Exit::OutOfTime,
            Stored::OutOfTokens => Exit::OutOfTokens,
            Stored::Repeating => Exit::Repeating,
            Stored::Refused => Exit::Refused,
            Stored::Failed => Exit::Failed,
        };
        Self {
            id: turn.seq,
            after_seq: turn.after_seq,
            started_at: stamp(turn.started_at),
            ended_at: turn.exit.map(|_| stamp(turn.active_at)),
            exit: turn.exit.map(exit),
            steps: turn.steps,
            calls: turn.calls,
            latest_call: turn.latest_call.map(|(tool, summary)| CallSummary { tool, summary }),
            cost: turn.cost.dollars(),
        }
    }
}
