//! The models crate against servers on loopback.
#![allow(clippy::unwrap_used, reason = "the helpers here are test code too")]

mod faults;
mod finding;
mod local;
mod replies;
mod requests;
mod setup;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use tokio::net::TcpListener;
use wakeful_journal::{
    Block, Call, CallId, CallResult, ConversationId, Fault, FileId, Frozen, Image, Item, Origin,
    Output, Part, Section, ToolSpec,
};
use wakeful_models::{Error, ModelSettings, Models};
use wakeful_testkit::model::{Api, Reply, ScriptedModel};
use wakeful_turn::MAIN_MODEL;
use wakeful_turn::model::{Completion, ImageData, Piece, Prompt};

const PNG: &[u8] = b"\x89PNG and so on";

/// `settings` follows `[main]`.
async fn load_in(home: &Path, settings: &str, env: &[(&str, &str)]) -> Result<Models, Error> {
    load_tables(toml::from_str(&format!("[main]\n{settings}")).unwrap(), home, env).await
}

/// Unless `env` says otherwise, Ollama's address is one that cannot be parsed, so nothing is asked
/// of a real one.
async fn load_tables(
    tables: BTreeMap<String, ModelSettings>,
    home: &Path,
    env: &[(&str, &str)],
) -> Result<Models, Error> {
    let env = |name: &str| {
        let mut all = env.iter().chain(&[("OLLAMA_HOST", "no address")]);
        all.find(|(key, _)| *key == name).map(|(_, value)| value.to_string())
    };
    Models::load(tables, home, &env).await
}

async fn load(settings: &str, env: &[(&str, &str)]) -> Result<Models, Error> {
    load_in(Path::new("/nonexistent"), settings, env).await
}

async fn serve(app: axum::Router) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(async { axum::serve(listener, app).await });
    url
}

/// Plays the turn's part: keeps a history, and adds each reply to it.
struct Talk {
    models: Models,
    prompt: Prompt,
    images: ImageData,
    fragments: Vec<(usize, String, String)>,
}

impl Talk {
    fn with(models: Models) -> Self {
        let section = |text: String| Section { name: String::new(), text, hash: String::new() };
        let shell = ToolSpec {
            name: "shell".into(),
            version: 1,
            description: "Runs a command.".into(),
            schema: r#"{"type":"object","properties":{"command":{"type":"string"}}}"#.into(),
        };
        let frozen = Frozen {
            model: None,
            renderer: 1,
            tools: vec![shell],
            tools_hash: String::new(),
            system: ["Be brief. ".repeat(500), "Be kind.".into(), "You are Ada.".into()]
                .map(section)
                .into(),
        };
        let conversation = ConversationId::mint("1");
        let prompt =
            Prompt { conversation, frozen: Arc::new(frozen), items: Vec::new(), aside: None };
        let mut talk = Self { models, prompt, images: ImageData::new(), fragments: Vec::new() };
        talk.say("Hello");
        talk
    }

    async fn new(settings: &str) -> Self {
        Self::with(load(settings, &[]).await.unwrap())
    }

    fn push(&mut self, item: Item) {
        self.prompt.items.push(Arc::new(item));
    }

    fn say(&mut self, text: &str) {
        self.push(Item::Input { origin: Origin::Owner, parts: vec![Part::Text(text.into())] });
    }

    fn image(&mut self, id: &str) -> Image {
        self.images.insert(FileId::mint(id), PNG.to_vec());
        Image { file: FileId::mint(id), media_type: "image/png".into() }
    }

    async fn ask(&mut self) -> Result<Completion, Fault> {
        let Self { models, prompt, images, fragments } = self;
        let mut note = |it: wakeful_turn::model::Fragment<'_>| {
            fragments.push((it.index, it.tool.to_owned(), it.json.to_owned()));
        };
        models.complete(MAIN_MODEL, prompt, images, &mut note).await
    }

    /// Asks, and answers each call with `output`.
    async fn step(&mut self, output: Output) -> Completion {
        let completion = self.ask().await.unwrap();
        let mut results = Vec::new();
        let block = |piece| match piece {
            Piece::Text { text, extra } => Block::Text { text, extra },
            Piece::Opaque(json) => Block::Opaque(json),
            Piece::Call { id, tool, arguments, extra } => {
                results.push(CallResult { wire_id: id.clone(), output: output.clone() });
                Block::Call(Call { id: CallId::mint("own"), wire_id: id, tool, arguments, extra })
            }
        };
        self.push(Item::Reply(completion.pieces.iter().cloned().map(block).collect()));
        if !results.is_empty() {
            self.push(Item::Results(results));
        }
        completion
    }
}

/// What one reply comes to.
async fn outcome(api: Api, reply: Reply) -> Result<Completion, Fault> {
    let model = ScriptedModel::replies([reply]);
    Talk::new(&model.settings(api)).await.ask().await
}

/// Each call's id, tool and arguments.
fn calls(completion: &Completion) -> Vec<[&str; 3]> {
    let calls = completion.pieces.iter().filter_map(|piece| match piece {
        Piece::Call { id, tool, arguments, .. } => Some([id, tool, arguments].map(String::as_str)),
        _ => None,
    });
    calls.collect()
}

fn done() -> Output {
    Output::text("done")
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{text:?} lacks {part:?}");
}
