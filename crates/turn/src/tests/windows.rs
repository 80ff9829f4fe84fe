//! When a window opens, and what it keeps.

use super::*;

fn reply_with(scene: &mut Scene, usage: Option<Usage>) {
    scene.complete(Ok(Completion { pieces: vec![text("ok")], usage, ..Completion::default() }));
}

/// A turn whose reply has thinking, and a field that only its maker knows.
fn think(scene: &mut Scene) {
    scene.say("hello");
    let said = Piece::Text { text: "hi there".to_owned(), extra: Some("signature".to_owned()) };
    scene.reply(vec![Piece::Opaque("thinking".to_owned()), said]);
}

#[test]
fn changed_instructions_are_one_note_and_the_prompt_only_grows() {
    let mut scene = Scene::new();
    scene.say("hello");
    let first = scene.prompt();
    scene.instructions = "Answer in French.";
    scene.step("{}", "found");
    scene.restart();
    scene.say("again");
    let later = scene.prompt();
    assert!(later.frozen == first.frozen && later.items.starts_with(&first.items));
    assert_eq!(format!("{:?}", later.items).matches("Answer in French.").count(), 1);

    scene.say("/new");
    scene.say("hello");
    assert!(scene.prompt().frozen.system.iter().any(|part| part.text.contains("in French")));
    assert!(!scene.model_sees("in French"));
}

#[test]
fn cached_tokens_count_towards_the_size_and_not_towards_the_budget() {
    let mut scene = Scene::new();
    scene.setup.limits.turn_tokens = 1000;
    scene.say("hello");
    let usage = Some(Usage { fresh: 3, cache_read: 190_000, cache_write: 0, output: 5 });
    scene.complete(Ok(Completion { pieces: vec![call("look", "{}")], usage, ..<_>::default() }));
    assert!((190_003..190_100).contains(&scene.state.size()));
    scene.end("look", Output::text("found"));
    assert_eq!(scene.windows(), [Reason::First, Reason::Overflow]);
    assert!(scene.exits().is_empty() && scene.model_sees("hello") && scene.model_sees("found"));
}

#[test]
fn with_no_usage_the_size_is_estimated() {
    for usage in [None, Some(Usage::default())] {
        let mut scene = Scene::new();
        scene.setup.models[0].room = 4500;
        for number in 1..=3 {
            assert_eq!(scene.asking(), None);
            scene.say(&format!("message {number} {}", "word ".repeat(800)));
            assert!(scene.model_sees(&format!("message {number}")));
            reply_with(&mut scene, usage);
        }
        assert_eq!(scene.prompt().aside, Some(Aside::Filling));
    }
}

#[test]
fn each_too_large_shrinks_the_prompt_until_it_is_time_to_give_up() {
    let mut scene = Scene::new();
    scene.say(&"old ".repeat(5000));
    reply_with(&mut scene, None);
    scene.say(&"new ".repeat(5000));
    let mut sizes = Vec::new();
    while scene.asking().is_some() {
        sizes.extend(scene.prompt().aside.is_none().then(|| scene.state.size()));
        scene.fail(FaultKind::TooLarge);
    }
    assert!(sizes[..5].is_sorted_by(|before, after| before > after), "{sizes:?}");
    assert_eq!((scene.exits(), sizes.len()), (vec![Exit::Done, Exit::Failed], 9));
    assert_eq!(scene.times_told("context_tokens"), 1);
}

#[test]
fn thinking_and_extra_fields_go_back_only_to_their_maker() {
    let mut scene = Scene::new();
    think(&mut scene);
    scene.say("again");
    assert!(scene.model_sees("thinking") && scene.model_sees("signature"));
    scene.say("/model spare");
    scene.step("{}", "found");
    assert!(scene.model_sees("hi there"));
    assert!(!scene.model_sees("thinking") && !scene.model_sees("signature"));
}

#[test]
fn a_window_that_opens_for_an_overflow_after_a_change_of_model_drops_extra_fields() {
    let mut scene = Scene::new();
    scene.say(&"old ".repeat(5000));
    reply_with(&mut scene, None);
    think(&mut scene);
    scene.say("again");
    scene.say("/model spare");
    scene.fail(FaultKind::TooLarge);
    assert_eq!(scene.asking().unwrap(), "spare");
    assert!(scene.model_sees("hi there") && !scene.model_sees("signature"));
}

#[test]
fn work_under_way_is_folded_from_the_latest_window_alone() {
    let mut scene = Scene::new();
    scene.say("build it");
    scene.reply(vec![call("shell", "{}")]);
    scene.prepare();
    scene.say("/new");
    scene.say("hello");
    scene.say("/model spare");
    scene.step("{}", "found");

    let opens = |entry: &Entry| matches!(entry.event, Event::WindowOpened(_));
    let window = scene.journal[scene.journal.iter().rposition(opens).unwrap()..].to_vec();
    let folded = State::fold(ConversationId::mint("a"), window);
    assert_eq!(scene.windows(), [Reason::First, Reason::New, Reason::ModelChanged]);
    assert!(folded.is_working() && folded.effects().contains(&Effect::Watch(scene.id_of("shell"))));
    assert_eq!(folded, scene.state);
}
