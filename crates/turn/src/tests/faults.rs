//! When the provider fails or refuses.

use wakeful_journal::{Attachment, FileId, Image};

use super::*;

fn with_fallback() -> Scene {
    let mut scene = Scene::new();
    scene.setup.models[0].fallback = Some("spare".to_owned());
    scene
}

fn fall_back(scene: &mut Scene) {
    scene.say("hello");
    for _ in 0..2 {
        scene.fail(BUSY);
        scene.sleep();
        assert_eq!(scene.asking().unwrap(), "main");
    }
    scene.fail(BUSY);
    assert_eq!(scene.asking().unwrap(), "spare");
}

#[test]
fn pauses_double_up_to_five_minutes_and_the_owner_is_told_once() {
    let mut scene = Scene::new();
    scene.say("hello");
    let first = scene.prompt();
    for failures in 0..14 {
        scene.fail(BUSY);
        assert_eq!(scene.asking(), None);
        let least = Duration::from_millis(500 << failures).min(Duration::from_mins(5));
        let pause = scene.sleep();
        assert!((least..=least * 5 / 4).contains(&pause), "{pause:?} after {failures}");
        assert_eq!(scene.prompt(), first);
        assert_eq!(scene.times_told("not answering"), usize::from(failures >= 4));
    }
    scene.reply(vec![text("hi")]);
    assert_eq!(scene.exits(), [Exit::Done]);
}

#[test]
fn retry_after_is_kept_across_a_restart_and_capped_at_an_hour() {
    let mut scene = Scene::new();
    scene.say("hello");
    scene.fail(FaultKind::Busy { retry_after: Some(Duration::from_secs(90)) });
    scene.pass(Duration::from_secs(30));
    scene.restart();
    assert_eq!(scene.asking(), None);
    assert_eq!(scene.sleep(), Duration::from_secs(60));
    scene.fail(FaultKind::Busy { retry_after: Some(Duration::from_hours(900)) });
    assert_eq!(scene.sleep(), Duration::from_hours(1));
}

#[test]
fn spent_credit_and_a_wrong_key_end_the_turn_without_a_retry() {
    for (kind, advice) in [(FaultKind::NoCredit, "Add credit"), (FaultKind::Denied, "doctor")] {
        let mut scene = with_fallback();
        scene.say("hello");
        scene.fail(kind);
        assert_eq!((scene.exits(), scene.wake_at), (vec![Exit::Failed], None));
        assert_eq!(scene.times_told(advice), 1);
    }
}

#[test]
fn the_fallback_keeps_the_turn_and_hands_back_after_ten_minutes() {
    let mut scene = with_fallback();
    fall_back(&mut scene);
    assert!(scene.exits().is_empty() && scene.model_sees("hello"));
    scene.reply(vec![text("hi")]);

    scene.pass(Duration::from_mins(9));
    scene.say("soon");
    assert_eq!(scene.asking().unwrap(), "spare");
    scene.reply(vec![text("hi")]);
    scene.pass(Duration::from_mins(1));
    scene.say("later");
    assert_eq!(scene.asking().unwrap(), "main");
    assert_eq!(scene.windows(), [Reason::First, Reason::ModelChanged, Reason::ModelChanged]);
}

#[test]
fn the_owner_hears_of_an_outage_of_both_models_whenever_the_fallback_ends() {
    for ends_after in 1..6 {
        let mut scene = with_fallback();
        fall_back(&mut scene);
        scene.reply(vec![text("hi")]);
        scene.say("again");
        for failures in 1..=8 {
            if failures == ends_after {
                scene.pass(Duration::from_mins(10));
            }
            scene.fail(BUSY);
            if scene.asking().is_none() {
                scene.sleep();
            }
        }
        assert_eq!(scene.times_told("not answering"), 1, "it ended after {ends_after} failures");
    }
}

#[test]
fn changing_the_model_ends_the_wait_for_the_old_one() {
    let mut scene = Scene::new();
    scene.say("hello");
    scene.fail(FaultKind::Busy { retry_after: Some(Duration::from_hours(1)) });
    scene.say("/model spare");
    assert_eq!(scene.asking().as_deref(), Some("spare"));
}

#[test]
fn a_refused_image_is_left_out_and_the_turn_goes_on() {
    let mut scene = Scene::new();
    let (file, media_type) = (FileId::mint("a"), "image/png".to_owned());
    let image = Some(Image { file: file.clone(), media_type: media_type.clone() });
    let photo =
        Attachment { file, name: "a".into(), media_type, size: 1, path: "/a".into(), image };
    scene.receive(Body::Message {
        text: "what is this?".to_owned(),
        files: vec![photo],
        reply_to: None,
    });
    assert_eq!(scene.prompt().images().count(), 1);
    scene.fail(FaultKind::Rejected);
    assert_eq!(scene.prompt().images().count(), 0);
    assert!(scene.exits().is_empty() && scene.model_sees("what is this?"));
}

/// Plays a provider that refuses every request with these words in it.
fn refuse(scene: &mut Scene, words: &str) {
    while scene.asking().is_some() && scene.model_sees(words) {
        scene.fail(FaultKind::Rejected);
    }
}

#[test]
fn a_refused_message_or_result_does_not_block_the_next_turn() {
    for (message, output) in [("poison", None), ("look it up", Some("poison"))] {
        let mut scene = Scene::new();
        scene.say("remember this");
        scene.reply(vec![text("I will")]);
        scene.say(message);
        output.into_iter().for_each(|output| scene.step("{}", output));
        refuse(&mut scene, "poison");
        assert_eq!(scene.exits(), [Exit::Done, Exit::Refused]);
        assert_eq!(scene.times_told("could not answer"), 1);

        scene.say("something else");
        refuse(&mut scene, "poison");
        assert!(scene.model_sees("remember this") && scene.model_sees("something else"));
    }
}

#[test]
fn a_refused_reply_of_the_models_own_does_not_block_later_turns() {
    for piece in [text("poison"), call("look", r#"{"for": "poison"}"#)] {
        let mut scene = Scene::new();
        scene.say("hello");
        scene.reply(vec![piece]);
        if scene.running() == ["look"] {
            scene.end("look", Output::text("found"));
        }
        for message in ["one", "two"] {
            scene.say(message);
            refuse(&mut scene, "poison");
        }
        assert!(scene.asking().is_some() && scene.model_sees("hello") && scene.model_sees("two"));
    }
}

#[test]
fn a_provider_that_refuses_everything_costs_a_few_requests_and_no_older_history() {
    let mut scene = Scene::new();
    for message in ["oldest", "older", "old"] {
        scene.say(message);
        scene.reply(vec![text(&format!("noted: {message}"))]);
    }
    for _ in 0..6 {
        scene.say("hello?");
        refuse(&mut scene, "");
    }
    let requests = scene.events(|event| matches!(event, Event::ModelFailed { .. }).then_some(()));
    assert!(requests.len() <= 6 * 3);
    scene.say("it is mended");
    assert!(scene.model_sees("noted: oldest") && scene.model_sees("noted: older"));
}

#[test]
fn cuts_that_do_not_please_the_provider_are_undone() {
    for kind in [FaultKind::Rejected, FaultKind::TooLarge] {
        let mut scene = Scene::new();
        let task = "pay the invoice ".repeat(200);
        scene.say(&task);
        scene.step(r#"{"pay": 7}"#, "paid");
        for retry in ["again", "once more", "it is mended"] {
            while scene.asking().is_some() {
                scene.fail(kind);
            }
            scene.say(retry);
        }
        for words in [&task, "pay\\\": 7", "paid", "again", "once more"] {
            assert!(scene.model_sees(words), "{kind:?} lost {words}");
        }
    }
}

#[test]
fn a_fallback_that_would_need_a_trim_is_put_off_for_minutes() {
    let mut scene = with_fallback();
    scene.setup.models[1].room = 4000;
    scene.say(&"word ".repeat(4000));
    let started = scene.now;
    while scene.asking().unwrap() == "main" {
        scene.fail(BUSY);
        if scene.asking().is_none() {
            scene.sleep();
        }
    }
    assert!(scene.now.since(started) > Duration::from_mins(4));
    assert_eq!(scene.times_told("too long for the model"), 1);
}

#[test]
fn a_fallback_that_is_out_of_order_hands_the_turn_back() {
    let mut scene = with_fallback();
    fall_back(&mut scene);
    scene.fail(FaultKind::Denied);
    for _ in 0..4 {
        assert_eq!(scene.asking().unwrap(), "main");
        scene.fail(BUSY);
        scene.sleep();
    }
    scene.reply(vec![text("hi")]);
    assert_eq!(
        (scene.exits(), scene.times_told("fallback model could not")),
        (vec![Exit::Done], 1)
    );
}
