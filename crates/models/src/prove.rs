//! Shows that a model works, by asking it for a greeting.

use std::sync::Arc;

use wakeful_journal::{ConversationId, Fault, FaultKind, Frozen, Item, Origin, Part, Section};
use wakeful_turn::model::{ImageData, Piece, Prompt};

use crate::call;
use crate::model::Model;

const GREETING: &str = include_str!("../prompts/greeting.md");

pub(crate) async fn prove(model: &Model) -> Result<String, Fault> {
    let completion = call::complete(model, &prompt(), &ImageData::new(), &mut |_| {}).await?;
    let texts = completion.pieces.iter().filter_map(|piece| match piece {
        Piece::Text { text, .. } => Some(text.as_str()),
        Piece::Call { .. } | Piece::Opaque(_) => None,
    });
    match texts.collect::<String>().trim() {
        "" => Err(Fault {
            kind: FaultKind::Rejected,
            detail: format!(
                "{} sent an empty reply. Try again, or choose another model.",
                model.id
            ),
        }),
        text => Ok(text.to_owned()),
    }
}

fn prompt() -> Prompt {
    let section = Section { name: String::new(), text: GREETING.to_owned(), hash: String::new() };
    let frozen = Frozen {
        model: None,
        renderer: 1,
        tools: Vec::new(),
        tools_hash: String::new(),
        system: vec![section],
    };
    let hello = Item::Input { origin: Origin::Owner, parts: vec![Part::Text("Hello!".to_owned())] };
    Prompt {
        conversation: ConversationId::mint("greeting"),
        frozen: Arc::new(frozen),
        items: vec![Arc::new(hello)],
        aside: None,
    }
}
