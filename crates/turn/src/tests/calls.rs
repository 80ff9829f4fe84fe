//! The order of calls, and what a crash or a time limit does to them.

use super::*;

fn calling(tools: &[&str]) -> Scene {
    let mut scene = Scene::new();
    scene.say("work");
    scene.reply(tools.iter().map(|tool| call(tool, "{}")).collect());
    scene
}

#[test]
fn an_exclusive_call_waits_for_those_before_it_and_holds_back_those_after() {
    let mut scene = calling(&["look", "post", "send_to_user", "look", "post"]);
    assert_eq!(scene.running(), ["look", "post"]);
    scene.end("post", Output::text("second"));
    assert_eq!(scene.running(), ["look"]);
    scene.end("look", Output::text("first"));
    assert_eq!(scene.running(), ["send_to_user"]);
    scene.end("send_to_user", Output::text("third"));
    assert_eq!(scene.running(), ["look", "post"]);
    scene.end("post", Output::text("fifth"));
    scene.end("look", Output::text("fourth"));

    let results = format!("{:?}", scene.prompt().items.last());
    let places = ["first", "second", "third", "fourth", "fifth"].map(|r| results.find(r).unwrap());
    assert!(places.is_sorted());
}

#[test]
fn after_a_crash_a_never_call_is_unknown_and_the_others_go_on() {
    let mut scene = calling(&["post", "look", "shell", "send_to_user", "post"]);
    scene.prepare();
    scene.restart();
    assert_eq!(scene.running(), ["look", "shell"]);
    assert_eq!(scene.times_told("is unknown"), 1);
    let generation = &scene.state.call(&scene.id_of("shell")).unwrap().generation;
    assert_eq!(*generation, Some(Generation("boot".to_owned())));

    for tool in ["look", "shell", "send_to_user"] {
        scene.end(tool, Output::text("done"));
    }
    // This one had not started when the crash came.
    assert_eq!(scene.running(), ["post"]);
    scene.end("post", Output::text("posted"));
    assert!(scene.model_sees("outcome is unknown, and it was not run again"));
}

#[test]
fn a_command_that_finished_while_the_server_was_down_did_not_time_out() {
    for (output, timed_out) in [(Output::text("built"), false), (Output::error("killed"), true)] {
        let mut scene = calling(&["shell"]);
        scene.prepare();
        scene.pass(Duration::from_secs(10));
        scene.decide(Start::Warm, Vec::new());
        scene.reply(vec![text("It is running.")]);
        scene.pass(Duration::from_hours(5));
        scene.restart();
        scene.end("shell", output.clone());
        assert!(scene.model_sees(&output.text));
        assert_eq!(scene.model_sees("time limit"), timed_out);
    }
}

#[test]
fn an_open_window_keeps_the_tool_versions_that_it_froze() {
    let mut scene = Scene::new();
    scene.say("work");
    let frozen = scene.prompt().frozen;
    let mut newer = tool("look", Recovery::Retry);
    newer.spec.version = 2;
    scene.setup.tools.push(newer);
    scene.setup.tools.retain(|tool| tool.spec.name != "post");
    scene.restart();
    scene.step("{}", "found");
    scene.reply(vec![call("post", "{}")]);
    assert!(scene.model_sees("`post` is no longer available"));
    assert_eq!(scene.prompt().frozen, frozen);

    scene.say("/new");
    scene.say("work");
    scene.step("{}", "found");
    let versions = scene.events(|event| match event {
        Event::CallPlanned { version, .. } => Some(*version),
        _ => None,
    });
    assert_eq!(versions, [1, 2]);
    assert_eq!(scene.prompt().frozen.tools.iter().filter(|tool| tool.name == "look").count(), 1);
}
