//! What a seed decides beforehand: the settings, how common each fault is, and the owner's script.

use std::time::Duration;

use fastrand::Rng;
use jiff::tz::{self, TimeZone};
use wakeful_journal::{Attachment, Body, ConversationId, FileId, Image, InputKey, Money, Time};
use wakeful_turn::model::{ModelInfo, Price};
use wakeful_turn::{Limits, Setup, ToolInfo};

use super::Run;

/// Words in an input that the provider reacts to.
pub const FORBIDDEN: &str = "forbidden";
pub const STUCK: &str = "go in circles";
pub const TIRELESS: &str = "never finish";
/// An image that the provider always refuses.
pub const BAD_IMAGE: &str = "file_bad";

pub struct Plan {
    pub rng: Rng,
    pub start: Time,
    pub conversations: Vec<ConversationId>,
    pub limits: Limits,
    /// For the models `model-0` to `model-2`.
    rooms: [u64; 3],
    has_fallback: bool,
    pub settings: Settings,
    pub rates: Rates,
    pub crash_at: u64,
    /// Each action comes after a pause.
    pub script: Vec<(Duration, Action)>,
}

/// The chance of each fault, at each place where it can happen.
#[derive(Clone, Copy, Default)]
pub struct Rates {
    pub crash: f64,
    pub disk: f64,
    pub provider: f64,
    pub computer: f64,
}

/// What may differ from one life of the server to the next.
#[derive(Clone, Copy)]
pub struct Settings {
    /// Which model is `main`, if there is any.
    pub main: Option<usize>,
    /// There is a second version of a tool.
    pub upgraded: bool,
}

#[derive(Clone)]
pub enum Action {
    Send(Letter),
    /// Sends again what has been acknowledged.
    Repeat(Letter),
    Instruct(ConversationId, String),
    Restart(Settings),
    KillComputer,
    /// Another worker advances the conversation, whether or not the driver has it.
    SecondWorker(ConversationId),
    Calm,
}

#[derive(Clone)]
pub struct Letter {
    pub conversation: ConversationId,
    pub key: InputKey,
    pub body: Body,
}

impl Plan {
    pub fn new(run: Run) -> Self {
        let (Run::Random { seed } | Run::Sweep { seed, .. }) = run;
        let rng = &mut Rng::with_seed(seed);
        // Each run leaves some faults out, so that the others are not drowned.
        let mut rate = |most: f64| pick(rng, [0.0, most / 8.0, most / 3.0, most]);
        let (rates, crash_at, actions) = match run {
            Run::Random { .. } => {
                let (crash, disk, provider) = (rate(0.05), rate(0.1), rate(0.5));
                (Rates { crash, disk, provider, computer: rate(0.1) }, 0, rng.usize(4..20))
            }
            Run::Sweep { crash_at, .. } => (Rates::default(), crash_at, 3),
        };
        let conversations: Vec<_> = (0..rng.usize(2..=3)).map(ConversationId::mint).collect();
        let mut script = Vec::new();
        for number in 0..actions {
            let action = action(rng, number, &conversations, &script);
            let longest = pick(rng, [0, 200, 200, 20_000, 20_000, 600_000, 100_000_000]);
            script.push((span(rng, longest), action));
        }
        script.push((span(rng, 100_000_000), Action::Calm));
        let usual = Limits::default();
        Self {
            start: Time(1_800_000_000_000 + rng.i64(0..86_400_000)),
            conversations,
            limits: Limits {
                turn_steps: pick(rng, [2, 6, 12, 12]),
                turn_time: Duration::from_secs(pick(rng, [20, 600, 86_400, 86_400])),
                turn_tokens: pick(rng, [3_000, usual.turn_tokens, usual.turn_tokens]),
                daily_spend: pick(rng, [Money(20_000), usual.daily_spend, usual.daily_spend]),
            },
            rooms: [(); 3].map(|()| pick(rng, [900, 1_500, 3_000, 8_000, 200_000, 200_000])),
            has_fallback: rng.u8(..4) > 0,
            settings: Settings { main: (rng.u8(..12) > 0).then_some(0), upgraded: false },
            rates,
            crash_at,
            script,
            rng: rng.fork(),
        }
    }

    pub fn setup(&self, settings: Settings, tools: &[ToolInfo]) -> Setup {
        let model = |name: &str, number: usize, fallback: Option<&str>| ModelInfo {
            name: name.to_owned(),
            identity: format!("model-{number}"),
            room: self.rooms[number],
            cache_ttl: Duration::from_mins(5),
            price: Some(Price { input: 3.0, cache_read: 0.3, cache_write: 3.75, output: 15.0 }),
            fallback: fallback.map(str::to_owned),
        };
        let fallback = self.has_fallback.then_some("spare");
        let models =
            settings.main.map(|n| vec![model("main", n, fallback), model("spare", 2, None)]);
        Setup {
            models: models.unwrap_or_default(),
            no_model_advice: "Set up a model.".to_owned(),
            tools: tools.to_vec(),
            limits: self.limits,
            zone: TimeZone::fixed(tz::offset(-5)),
            ..Setup::default()
        }
    }

    pub fn room(&self, identity: &str) -> u64 {
        let number = (0..self.rooms.len()).find(|number| identity == format!("model-{number}"));
        number.map_or(0, |number| self.rooms[number])
    }
}

impl Letter {
    pub fn message(conversation: &ConversationId, id: &str, text: &str) -> Self {
        Self {
            conversation: conversation.clone(),
            key: InputKey::new("owner", id),
            body: Body::text(text),
        }
    }

    /// The mark that its text starts with, if it is meant for the model.
    pub fn mark(&self) -> Option<String> {
        let (Body::Message { text, .. } | Body::Notice { text }) = &self.body else { return None };
        Some(format!("<{}>", self.key.id)).filter(|mark| text.starts_with(mark))
    }

    pub fn says(&self, words: &str) -> bool {
        matches!(&self.body, Body::Message { text, .. } if text == words)
    }
}

fn action(
    rng: &mut Rng,
    number: usize,
    conversations: &[ConversationId],
    script: &[(Duration, Action)],
) -> Action {
    // The first bot gets the most, so that inputs meet work that is under way.
    let to = &conversations[rng.usize(..conversations.len()) * rng.usize(..2)];
    let id = format!("in{number}");
    let say = |text: &str| Letter::message(to, &id, text);
    let wish = match rng.u8(..24) {
        0 => FORBIDDEN.to_owned(),
        1 => STUCK.to_owned(),
        2 => TIRELESS.to_owned(),
        3 | 4 => pick(rng, ["many words ", "很长的话"]).repeat(rng.usize(..800)),
        _ => "please".to_owned(),
    };
    let text = format!("<{id}> {wish}");
    Action::Send(match rng.u8(..40) {
        0..5 => Letter { key: InputKey::new("hook", &id), body: Body::Notice { text }, ..say("") },
        5 | 6 => Letter {
            body: Body::Message { text, files: vec![photo(rng)], reply_to: None },
            ..say("")
        },
        7 => Letter { body: Body::Stop, ..say("") },
        8 => say("/stop"),
        9 | 10 => say("/new"),
        11..14 => say(pick(rng, ["/model spare", "/model spare", "/model main", "/model nope"])),
        14 => say(pick(rng, ["/status", "/status", "/model", "/help"])),
        15 => return Action::Instruct(to.clone(), format!("Follow rule {number}.")),
        16 => {
            let main = pick(rng, [None, Some(0), Some(1)]);
            return Action::Restart(Settings { main, upgraded: rng.bool() });
        }
        17 => return Action::KillComputer,
        18 | 19 => return Action::SecondWorker(to.clone()),
        20..23 => match script.get(rng.usize(..=script.len())) {
            Some((_, Action::Send(letter))) => return Action::Repeat(letter.clone()),
            _ => say(&text),
        },
        _ => say(&text),
    })
}

fn photo(rng: &mut Rng) -> Attachment {
    let image = image(pick(rng, ["file_good", BAD_IMAGE]));
    Attachment {
        file: image.file.clone(),
        name: "photo.png".to_owned(),
        media_type: image.media_type.clone(),
        size: 1,
        path: "/home/bot/photo.png".to_owned(),
        image: Some(image),
    }
}

pub fn image(file: &str) -> Image {
    Image { file: FileId::from(file.to_owned()), media_type: "image/png".to_owned() }
}

pub fn pick<T: Copy, const N: usize>(rng: &mut Rng, choices: [T; N]) -> T {
    choices[rng.usize(..N)]
}

/// Up to `longest` milliseconds, with every order of magnitude as likely as the next.
pub fn span(rng: &mut Rng, longest: u64) -> Duration {
    let halvings = rng.u32(..=longest.max(1).ilog2());
    Duration::from_millis(rng.u64(..=longest >> halvings))
}
