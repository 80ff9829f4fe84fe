//! Budgets, the spending cap and the breaker.

use jiff::tz::TimeZone;

use super::*;

fn with_an_hour() -> Scene {
    let mut scene = Scene::new();
    scene.setup.limits.turn_time = Duration::from_hours(1);
    scene
}

fn time_left(scene: &Scene) -> Duration {
    scene.wake_at.unwrap().since(scene.now)
}

#[test]
fn the_time_budget_does_not_count_downtime() {
    let mut scene = with_an_hour();
    scene.say("work");
    scene.pass(Duration::from_mins(20));
    scene.step("{}", "done");
    scene.pass(Duration::from_hours(48));
    scene.restart();
    assert_eq!(time_left(&scene), Duration::from_mins(40));

    scene.pass(Duration::from_mins(40));
    scene.decide(Start::Warm, Vec::new());
    assert_eq!((scene.exits(), scene.asking()), (vec![Exit::OutOfTime], None));
    assert_eq!(scene.times_told("turn_time"), 1);
}

#[test]
fn the_time_budget_does_not_count_a_hold() {
    let mut scene = with_an_hour();
    scene.say("work");
    scene.pass(Duration::from_mins(20));
    scene.spent_today = scene.setup.limits.daily_spend;
    scene.step("{}", "done");
    scene.pass(Duration::from_hours(5));
    scene.say("/status");
    assert_eq!(scene.times_told("paused at the daily spending cap"), 1);
    scene.spent_today = Money(0);
    scene.sleep();
    assert!(scene.asking().is_some());
    assert_eq!(time_left(&scene), Duration::from_mins(40));
}

#[test]
fn a_message_waits_for_a_model_however_long_that_takes() {
    let mut scene = with_an_hour();
    let models = std::mem::take(&mut scene.setup.models);
    scene.say("hello");
    scene.pass(Duration::from_hours(500));
    scene.restart();
    assert_eq!((scene.times_told("Set up a model."), scene.wake_at), (1, None));
    scene.pass(Duration::from_hours(500));
    scene.setup.models = models;
    scene.restart();
    assert!(scene.model_sees("hello"));
    assert_eq!(time_left(&scene), Duration::from_hours(1));
}

#[test]
fn the_time_budget_ends_an_outage_that_does_not() {
    let mut scene = with_an_hour();
    let started = scene.now;
    scene.say("hello");
    while scene.asking().is_some() {
        scene.fail(BUSY);
        scene.sleep();
    }
    assert_eq!(scene.exits(), [Exit::OutOfTime]);
    assert_eq!(scene.now.since(started), Duration::from_hours(1));
}

#[test]
fn the_cap_lifts_at_the_owners_midnight_also_when_the_clocks_change() {
    let (new_york, santiago) = ("EST5EDT,M3.2.0,M11.1.0", "<-04>4<-03>,M9.1.6/24,M4.1.6/24");
    for (zone, now, midnight) in [
        (new_york, "2027-01-15T23:30:00-05:00", "2027-01-16T00:00:00-05:00"),
        (new_york, "2027-03-14T00:30:00-05:00", "2027-03-15T00:00:00-04:00"),
        (new_york, "2027-11-07T00:30:00-04:00", "2027-11-08T00:00:00-05:00"),
        // Midnight itself is skipped.
        (santiago, "2027-09-04T12:00:00-04:00", "2027-09-05T01:00:00-03:00"),
    ] {
        let mut scene = Scene::new();
        (scene.setup.zone, scene.now) = (TimeZone::posix(zone).unwrap(), time(now));
        scene.spent_today = scene.setup.limits.daily_spend;
        scene.say("hello");
        scene.restart();
        assert_eq!((scene.asking(), scene.wake_at), (None, Some(time(midnight))));
        assert_eq!(scene.times_told("raise the cap"), 1);

        let today = scene.setup.day(scene.now);
        assert_eq!(scene.setup.day(Time(time(midnight).0 - 1)), today);
        assert_ne!(scene.setup.day(time(midnight)), today);
        scene.spent_today = Money(0);
        scene.sleep();
        assert!(scene.model_sees("hello"));
    }
}

#[test]
fn the_breaker_warns_and_then_ends_loops_of_one_and_of_two_steps() {
    for length in [1, 2] {
        let mut scene = Scene::new();
        scene.say("work");
        for step in 0..length + 4 {
            assert_eq!(scene.model_sees("You are repeating"), step >= length + 2);
            scene.step(&format!(r#"{{"page": {}}}"#, step % length), "the same");
        }
        assert_eq!(scene.exits(), [Exit::Repeating]);
        assert_eq!(scene.times_told("kept repeating"), 1);

        scene.say("go on");
        scene.step(r#"{"page": 0}"#, "the same");
        assert!(scene.asking().is_some());
    }
}

#[test]
fn the_same_call_with_new_results_is_no_loop_and_ends_at_the_step_limit() {
    let mut scene = Scene::new();
    scene.setup.limits.turn_steps = 12;
    scene.say("work");
    (0..12).for_each(|step| scene.step("{}", &format!("{step}% done")));
    assert_eq!(scene.exits(), [Exit::OutOfSteps]);
    assert_eq!(scene.times_told("turn_steps"), 1);
}

/// The model starts a command, ends its turn when that moves to the background, and is woken.
fn run_in_background(scene: &mut Scene, output: &str) {
    scene.reply(vec![call("shell", "{}")]);
    scene.prepare();
    scene.pass(Duration::from_secs(10));
    scene.decide(Start::Warm, Vec::new());
    scene.reply(Vec::new());
    let call = scene.id_of("shell");
    scene.receive(Body::CallEnded { call: call.clone(), output: Output::text(output) });
    scene.decide(Start::Warm, vec![Outcome::Released(call)]);
}

#[test]
fn a_loop_through_the_background_meets_the_budgets_and_the_breaker() {
    for (is_same, rounds, exit) in [(true, 5, Exit::Repeating), (false, 10, Exit::OutOfSteps)] {
        let mut scene = Scene::new();
        scene.setup.limits.turn_steps = 20;
        scene.say("build it");
        for round in 0..rounds {
            run_in_background(&mut scene, &if is_same { 0 } else { round }.to_string());
        }
        assert_eq!((scene.asking(), scene.exits().pop()), (None, Some(exit)));
    }
}

#[test]
fn an_answer_in_plain_text_that_follows_a_background_command_is_delivered() {
    let mut scene = Scene::new();
    scene.say("build it");
    run_in_background(&mut scene, "built");
    scene.reply(vec![text("It is built.")]);
    let sent =
        scene.events(|event| if let Event::Sent(m) = event { Some(m.text.clone()) } else { None });
    assert_eq!(sent, ["It is built."]);
}

#[test]
fn a_free_model_goes_on_past_the_spending_cap() {
    let mut scene = Scene::new();
    scene.setup.models[1].price = Some(crate::model::Price::FREE);
    scene.spent_today = scene.setup.limits.daily_spend;
    scene.say("hello");
    assert_eq!(scene.asking(), None);
    scene.say("/model spare");
    assert_eq!(scene.asking().unwrap(), "spare");
}
