//! Claiming a conversation, committing steps and coming to rest.

use super::*;

on_both! {
    async fn a_new_claim_fences_off_the_old(t: Home) {
        let (old, new) = (t.claim().await, t.claim().await);
        assert_eq!(t.commit(&old, step(0, [sent("Stale")])).await, Err(Error::Fenced));
        assert_eq!(t.commit(&old, resting(0, asleep(0))).await, Err(Error::Fenced));
        assert_eq!(t.store.look(&old, DAY, 0).await, Err(Error::Fenced));
        assert_eq!(t.store.set_aside(&old, NOW, "Stale".to_owned()).await, Err(Error::Fenced));

        t.commit(&new, step(0, [sent("Fresh")])).await.unwrap();
        assert_eq!(t.texts().await, ["Fresh"]);
        assert_eq!(t.store.claim(&t.id).await.unwrap().event_seq, 1);
    }

    async fn a_step_must_follow_the_latest_event(t: Home) {
        let fence = t.claim().await;
        t.commit(&fence, step(0, [sent("One"), sent("Two")])).await.unwrap();
        for after in [0, 1, 3] {
            assert_eq!(t.commit(&fence, step(after, [sent("Astray")])).await, Err(Error::Fenced));
        }
        assert_eq!(t.events().await, [sent("One"), sent("Two")]);
    }

    async fn one_of_many_steps_at_the_same_place_is_committed(t: Home) {
        let fence = t.claim().await;
        let answers = join_all((0..8).map(|_| t.commit(&fence, step(0, [replied(70)])))).await;
        let refusals: Vec<_> = answers.into_iter().filter_map(Result::err).collect();
        assert_eq!(refusals, vec![Error::Fenced; 7]);
        assert_eq!(t.look(&fence).await.spent_today, Money(70));
    }

    async fn a_step_that_fails_midway_leaves_nothing(t: Home) {
        t.accept(notice("1")).await.unwrap();
        let fence = t.claim().await;
        let events = [taken(notice("1")), replied(70), sent("Hi"), Event::Stopped];
        let (id, user) = (&t.id, &t.user);
        t.place.sql(&format!("INSERT INTO events VALUES ('{id}', '{user}', 4, 0, 1, '')")).await;

        assert!(t.commit(&fence, step(0, events.clone())).await.unwrap_err().is_passing());

        let look = t.look(&fence).await;
        assert_eq!((look.spent_today, look.new_inputs), (Money(0), vec![notice("1")]));
        t.place.sql("DELETE FROM events WHERE seq = 4").await;
        t.commit(&fence, step(0, events)).await.unwrap();
        assert_eq!(t.texts().await, ["Hi"]);
    }

    async fn rest_is_refused_when_an_input_has_slipped_in(t: Home) {
        let fence = t.claim().await;
        let seen = t.look(&fence).await.input_seq;
        t.accept(notice("1")).await.unwrap();

        let last = Step { rest: Some(asleep(seen)), ..step(0, [sent("Done")]) };
        assert_eq!(t.commit(&fence, last).await, Ok(false));
        assert_eq!(t.texts().await, ["Done"]);
        assert_eq!(t.store.unfinished().await, Ok(vec![(t.id.clone(), 0)]));

        assert_eq!(t.commit(&fence, resting(1, asleep(seen + 1))).await, Ok(true));
        assert_eq!(t.store.unfinished().await, Ok(vec![]));
    }

    async fn an_input_that_races_with_rest_is_never_left_asleep(t: Home) {
        for seen in 0..30 {
            let fence = t.claim().await;
            let rest = t.commit(&fence, resting(0, asleep(seen)));
            let (rested, accepted) = tokio::join!(rest, t.accept(notice(&seen.to_string())));
            assert_eq!((rested.err(), accepted.err()), (None, None));
            assert_eq!(t.store.unfinished().await, Ok(vec![(t.id.clone(), 0)]));
        }
    }

    async fn rest_records_what_is_still_going_on(t: Home) {
        let rest = Rest { background: 2, unfinished: true, ..asleep(0) };
        assert_eq!(t.commit(&t.claim().await, Step { working: true, ..resting(0, rest) }).await, Ok(true));
        let conversation = t.conversation().await;
        assert_eq!((conversation.working, conversation.background), (true, 2));
        assert_eq!(t.store.unfinished().await, Ok(vec![(t.id.clone(), 0)]));
    }

    async fn a_conversation_is_due_from_its_time_until_it_is_claimed(t: Home) {
        assert_eq!(t.store.due(NOW).await, Ok((vec![], None)));
        let early = t.store.add_bot(&t.user, bot("Bo")).await.unwrap().conversation;
        for (id, at) in [(&t.id, 20), (&early, 10)] {
            let fence = t.store.claim(id).await.unwrap().fence;
            let rest = Rest { wake_at: Some(Time(at)), ..asleep(0) };
            t.commit(&fence, resting(0, rest)).await.unwrap();
        }
        assert_eq!(t.store.due(Time(9)).await, Ok((vec![], Some(Time(10)))));
        assert_eq!(t.store.due(Time(10)).await, Ok((vec![early.clone()], Some(Time(20)))));
        assert_eq!(t.store.due(NOW).await, Ok((vec![early.clone(), t.id.clone()], None)));

        t.claim().await;
        assert_eq!(t.store.due(NOW).await, Ok((vec![early], None)));
        assert_eq!(t.store.unfinished().await, Ok(vec![(t.id, 1)]));
    }

    async fn attempts_count_up_until_there_is_progress_or_a_planned_stop(t: Home) {
        let attempts = async || t.store.claim(&t.id).await.unwrap().attempts;
        let restart = Step { progress: false, ..step(0, [Event::Stopped]) };
        t.commit(&t.claim().await, restart).await.unwrap();
        assert_eq!(attempts().await, 2);

        t.commit(&t.claim().await, step(1, [sent("Done")])).await.unwrap();
        assert_eq!(attempts().await, 1);

        t.store.forgive_attempts().await.unwrap();
        assert_eq!(attempts().await, 1);
    }

    async fn what_was_set_aside_sleeps_until_its_next_input(t: Home) {
        t.accept(message("1", "Hello")).await.unwrap();
        assert_eq!(t.store.set_aside(&t.claim().await, NOW, "Stuck".to_owned()).await, Ok(None));
        assert_eq!(t.texts().await, ["Hello", "Stuck"]);
        assert_eq!(t.store.unfinished().await, Ok(vec![]));
        assert!(!t.conversation().await.working);

        t.accept(message("2", "Go on")).await.unwrap();
        let claim = t.store.claim(&t.id).await.unwrap();
        assert_eq!((claim.set_aside, claim.attempts), (true, 1));
        t.commit(&claim.fence, step(0, [Event::Stopped])).await.unwrap();
        assert!(!t.store.claim(&t.id).await.unwrap().set_aside);
    }

    async fn loading_reads_only_the_current_window(t: Home) {
        assert_eq!(t.store.window(&t.id).await, Ok(vec![]));
        let events = [opened(Reason::First), sent("Old"), opened(Reason::New), sent("New")];
        t.commit(&t.claim().await, step(0, events.clone())).await.unwrap();
        assert_eq!(t.events().await, events);

        t.place.sql("UPDATE events SET body = '{' WHERE seq = 2").await;

        let entry = |seq, event| Entry { seq, at: NOW, event };
        let window = vec![entry(3, opened(Reason::New)), entry(4, sent("New"))];
        assert_eq!(t.store.window(&t.id).await, Ok(window));
        assert!(matches!(t.store.journal(&t.id, 2).await, Err(Error::Unreadable(_))));
    }

    async fn an_event_in_a_newer_format_is_not_guessed_at(t: Home) {
        t.commit(&t.claim().await, step(0, [sent("Hi")])).await.unwrap();
        t.place.sql("UPDATE events SET format = format + 1").await;
        let error = t.store.window(&t.id).await.unwrap_err();
        assert!(error.to_string().contains("newer Wakeful") && !error.is_passing(), "{error}");
    }

    async fn a_chosen_model_becomes_the_bots(t: Home) {
        let chosen = Event::ModelChosen { name: "cheap".to_owned() };
        t.commit(&t.claim().await, step(0, [chosen])).await.unwrap();
        assert_eq!(t.store.bot(&t.user, "Ada").await.unwrap().model, "cheap");
    }

    async fn spending_adds_up_by_day_over_a_users_bots(t: Home) {
        let other = t.store.add_bot(&t.user, bot("Bo")).await.unwrap().conversation;
        let (fence, others) = (t.claim().await, t.store.claim(&other).await.unwrap().fence);
        t.commit(&fence, step(0, [replied(1), replied(20)])).await.unwrap();
        t.commit(&others, step(0, [replied(300)])).await.unwrap();
        let tomorrow = Step { day: "2027-01-16".to_owned(), ..step(1, [replied(4000)]) };
        t.commit(&others, tomorrow).await.unwrap();

        assert_eq!(t.look(&fence).await.spent_today, Money(321));
        let select = format!(
            "SELECT input_tokens || ' ' || cached_tokens || ' ' || output_tokens || ' ' || cost
             FROM spending WHERE bot_id = '{}'",
            t.bot.id
        );
        assert_eq!(t.place.sql(&select).await, ["642 40 8000 21"]);
    }

    async fn absurd_usage_from_a_provider_does_not_block_later_steps(t: Home) {
        let most = u64::MAX;
        let usage = Usage { fresh: most, cache_read: most, cache_write: most, output: most };
        let absurd = Event::ModelReplied { blocks: Vec::new(), usage, cost: Money(most) };
        let fence = t.claim().await;
        t.commit(&fence, step(0, [absurd.clone(), absurd, replied(1)])).await.unwrap();
        assert!(t.look(&fence).await.spent_today > Money::from_dollars(1e6));
    }
}
