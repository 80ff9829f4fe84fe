//! When a summary is asked for, and what outlasts it.

use super::*;

/// Its window is seven tenths full after five turns of 1,000 tokens.
fn small() -> Scene {
    let mut scene = Scene::new();
    scene.setup.models[0].room = 7000;
    scene
}

fn filling() -> Scene {
    let mut scene = small();
    (1..=5).for_each(|number| scene.chat(&format!("turn {number}"), 1000));
    assert_eq!(scene.aside(), Some(Aside::Filling));
    scene
}

/// Takes steps until the next one has to wait for a summary.
fn work_until_full(scene: &mut Scene) {
    for step in 0.. {
        if scene.aside().is_some() {
            return;
        }
        scene.step(&format!(r#"{{"step": {step}}}"#), &"abc ".repeat(300));
    }
}

#[test]
fn the_request_for_a_summary_extends_the_last_and_comes_before_the_window_fills() {
    for room in [6000, 30_000, 200_000, 970_000] {
        let mut scene = Scene::new();
        scene.setup.models[0].room = room;
        let mut last = None;
        while scene.aside().is_none() {
            scene.say(&"abc ".repeat(room as usize / 12));
            last = Some(scene.prompt());
            scene.answer("ok", u64::MAX);
        }
        assert_extends(&scene.prompt(), &last.unwrap());
        assert!(scene.state.size() <= room);
        scene.answer("They said abc.", u64::MAX);
        assert_eq!(scene.windows(), [Reason::First, Reason::Compacted]);
        assert!(
            scene.state.size() < room / 3 && scene.wake_at.is_none(),
            "{} of {room}",
            scene.state.size()
        );
    }
}

#[test]
fn facts_are_saved_with_the_summary_and_nothing_is_sent() {
    let mut scene = filling();
    let answer = "- **Profile:** Is vegan\nlog: none\nLOG: Booked the ferry\n\nThey planned a trip.\nNote: it may rain.\nLog: /var/log/trip";
    scene.reply(vec![text(answer), call("remember", r#"{"text": "Gate 4", "kind": "note"}"#)]);
    let saved = scene.changes.iter().map(|change| match change {
        Change::Remember(memory) => (memory.tier, &*memory.text),
        other => panic!("{other:?}"),
    });
    assert_eq!(
        saved.collect::<Vec<_>>(),
        [(Tier::Note, "Gate 4"), (Tier::Profile, "Is vegan"), (Tier::Log, "Booked the ferry")]
    );
    assert_eq!(scene.delivered().len(), 5);
}

#[test]
fn after_a_summary_the_new_request_is_the_live_one() {
    let mut scene = filling();
    scene.answer("They asked for A, which is done.", u64::MAX);
    scene.say("Now do B, exactly so.");
    let items = scene.prompt().items;
    assert!(format!("{:?}", items[0]).contains("background, not a request"));
    assert!(format!("{:?}", items.last()).contains("Now do B, exactly so."));
    assert!(!scene.model_sees("turn 1") && !scene.model_sees("[Compaction]"));
}

#[test]
fn the_owner_does_not_wait_for_a_summary_that_can_be_put_off() {
    let mut scene = filling();
    let summary_request = scene.prompt();
    scene.say("quick question");
    assert_eq!(scene.aside(), None);
    assert_extends(&scene.prompt(), &summary_request);
    assert!(scene.model_sees("no summary is wanted after all"));

    scene.answer("ok", u64::MAX);
    assert_eq!((scene.asking(), scene.sleep()), (None, Duration::from_secs(45)));
    assert_eq!(scene.aside(), Some(Aside::Filling));
}

#[test]
fn a_long_conversation_at_rest_is_summarized_once_just_before_its_cache_expires() {
    let mut scene = Scene::new();
    scene.chat("short", 1000);
    assert_eq!(scene.wake_at, None);
    scene.chat("long", 30_000);
    assert_eq!((scene.sleep(), scene.aside()), (4 * MINUTE, Some(Aside::Idle)));
    scene.answer("They wrote at length.", u64::MAX);
    assert_eq!((scene.asking(), scene.wake_at), (None, None));
}

#[test]
fn no_summary_is_bought_once_the_cache_is_cold() {
    let mut scene = Scene::new();
    scene.chat("long", 30_000);
    scene.pass(6 * MINUTE);
    scene.restart();
    assert_eq!((scene.asking(), scene.wake_at), (None, None));
}

#[test]
fn a_restart_asks_for_the_same_summary_again() {
    let mut scene = filling();
    let request = scene.prompt();
    scene.restart();
    assert_eq!(scene.prompt(), request);
}

#[test]
fn the_work_in_hand_outlasts_a_summary_in_the_middle_of_a_turn() {
    let mut scene = small();
    scene.say("Sort the invoices, oldest first.");
    scene.act(Act::TakeUp(Skill { name: "invoices".into(), text: "Never round a sum.".into() }));
    scene.act(Act::SetTodo(vec![Todo { text: "Check March".into(), state: TodoState::Doing }]));
    scene.act(Act::StartHelper { task: "Find the VAT rates".into(), kind: None });
    work_until_full(&mut scene);
    assert_eq!(scene.aside(), Some(Aside::Full));
    scene.answer("Half are sorted.", u64::MAX);

    assert_eq!((scene.aside(), scene.exits()), (None, vec![]));
    for kept in [
        "Sort the invoices, oldest first.",
        "Never round a sum.",
        "[>] Check March",
        "Helper 1: Find the VAT rates",
        "Half are sorted.",
    ] {
        assert!(scene.model_sees(kept), "{kept}");
    }
    assert!(scene.prompt().frozen.system.iter().any(|section| section.text.contains("Be brief.")));
    for [before, after] in scene.prompt().items.array_windows() {
        assert_eq!(matches!(**before, Item::Reply(_)), matches!(**after, Item::Results(_)));
    }
}

#[test]
fn a_summarizer_that_hangs_or_shrinks_nothing_is_given_up_for_a_trim() {
    let failures: [&dyn Fn(&mut Scene); 4] = [
        &|scene| {
            scene.pass(scene.wake_at.unwrap().since(scene.now));
            scene.decide(Start::Warm, Vec::new());
        },
        &|scene| scene.reply(vec![text(&"abc ".repeat(5000))]),
        &|scene| scene.reply(Vec::new()),
        &|scene| scene.fail(BUSY),
    ];
    for fail in failures {
        let mut scene = small();
        scene.say("the request");
        work_until_full(&mut scene);
        let attempts =
            (0..10).take_while(|_| scene.aside().map(|_| fail(&mut scene)).is_some()).count();
        assert!((1..=2).contains(&attempts), "{attempts}");
        assert_eq!(scene.windows(), [Reason::First, Reason::Overflow]);
        assert!(scene.model_sees("the request") && scene.state.size() < 4500);
    }
}

#[test]
fn after_an_overflow_what_the_provider_last_took_is_summarized() {
    let mut scene = Scene::new();
    scene.say(&"old ".repeat(5000));
    let accepted = scene.prompt();
    scene.answer("ok", 0);
    scene.say("the new request");
    scene.fail(FaultKind::TooLarge);
    assert_extends(&scene.prompt(), &accepted);
    assert!(scene.aside() == Some(Aside::Overflow) && !scene.model_sees("the new request"));
    scene.answer("They said old.", u64::MAX);
    assert!(
        scene.model_sees("the new request")
            && scene.model_sees("They said old.")
            && scene.state.size() < 1000
    );
}

#[test]
fn a_trim_keeps_the_last_summary_and_new_drops_it() {
    let mut scene = filling();
    scene.answer("The first summary.", u64::MAX);
    scene.say("hello");
    scene.fail(FaultKind::TooLarge);
    assert!(
        scene.windows().ends_with(&[Reason::Overflow]) && scene.model_sees("The first summary.")
    );
    scene.say("/new");
    scene.say("hello");
    assert!(!scene.model_sees("The first summary.") && scene.state.work.summary.is_none());
}

#[test]
fn the_owner_can_ask_for_a_summary() {
    let mut scene = Scene::new();
    scene.say("/compact");
    assert_eq!(scene.times_told("too little"), 1);
    scene.chat("hello", 6000);
    scene.say("/compact");
    scene.answer("They said hello.", u64::MAX);
    assert_eq!(
        (scene.times_told("Summarized."), scene.windows()),
        (1, vec![Reason::First, Reason::Compacted])
    );
}

#[test]
fn nobody_waits_for_an_optional_summary_and_one_that_fails_is_tried_after_the_next_few_turns() {
    let mut scene = Scene::new();
    scene.chat("long", 30_000);
    for _ in 0..3 {
        scene.sleep();
        assert!(!scene.state.is_working());
        scene.fail(BUSY);
        assert_eq!(scene.wake_at, None);
        scene.chat("more", 1);
    }
    assert_eq!(scene.wake_at, None);
}

#[test]
fn a_summary_that_overflows_too_is_asked_for_with_less() {
    let mut scene = Scene::new();
    (0..6).for_each(|number| scene.chat(&format!("turn {number}"), 1000));
    scene.say("the new request");
    (0..2).for_each(|_| scene.fail(FaultKind::TooLarge));
    assert!(scene.aside().is_some() && scene.model_sees("turn 2") && !scene.model_sees("turn 4"));
    scene.answer("The early turns.", u64::MAX);
    assert!(
        ["The early turns.", "turn 5", "the new request"].iter().all(|it| scene.model_sees(it))
    );
}
