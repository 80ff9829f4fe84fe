//! Accepting inputs, each once.

use super::*;

on_both! {
    async fn an_accepted_input_is_waiting_after_a_restart(t: Home) {
        assert!(!t.conversation().await.working);
        let first = t.accept(message("1", "Hello")).await;
        assert_eq!(first, Ok(Accepted { repeat: false, message_seq: Some(1) }));
        assert_eq!(t.accept(notice("1")).await, Ok(Accepted { repeat: false, message_seq: None }));

        let t = Home { store: t.place.open().await.unwrap(), ..t };

        assert!(t.conversation().await.working);
        assert_eq!(t.store.unfinished().await, Ok(vec![(t.id.clone(), 0)]));
        assert_eq!(t.look(&t.claim().await).await.new_inputs, [message("1", "Hello"), notice("1")]);
        assert_eq!(t.texts().await, ["Hello"]);
    }

    async fn a_repeat_changes_nothing_even_once_taken_or_after_a_restart(t: Home) {
        let repeat = Ok(Accepted { repeat: true, message_seq: Some(1) });
        t.accept(message("1", "Hello")).await.unwrap();
        assert_eq!(t.accept(message("1", "Other words")).await, repeat);
        let fence = t.claim().await;
        assert_eq!(t.look(&fence).await.new_inputs, [message("1", "Hello")]);

        let take = Step { rest: Some(asleep(1)), ..step(0, [taken(message("1", ""))]) };
        assert_eq!(t.commit(&fence, take).await, Ok(true));
        assert_eq!(t.accept(message("1", "Hello")).await, repeat);
        let t = Home { store: t.place.open().await.unwrap(), ..t };
        assert_eq!(t.accept(message("1", "Hello")).await, repeat);

        assert_eq!(t.texts().await, ["Hello"]);
        assert_eq!(t.look(&fence).await.new_inputs, []);
        assert_eq!(t.store.unfinished().await, Ok(vec![]));
        assert!(!t.conversation().await.working);
    }

    async fn one_of_many_copies_sent_at_once_is_new(t: Home) {
        let answers = join_all((0..20).map(|_| t.accept(message("1", "Hello")))).await;
        assert_eq!(answers.iter().filter(|answer| !answer.as_ref().unwrap().repeat).count(), 1);
        assert_eq!(t.texts().await, ["Hello"]);
    }

    async fn an_id_may_be_used_again_in_another_conversation(t: Home) {
        let other = t.store.add_bot(&t.user, bot("Bo")).await.unwrap().conversation;
        t.accept(message("1", "Hello")).await.unwrap();
        let accepted = t.store.accept(&t.user, &other, message("1", "Hello")).await;
        assert_eq!(accepted, Ok(Accepted { repeat: false, message_seq: Some(1) }));
    }

    async fn a_look_brings_only_what_came_since_the_last(t: Home) {
        let fence = t.claim().await;
        t.accept(notice("b")).await.unwrap();
        let seen = t.look(&fence).await.input_seq;
        t.accept(notice("c")).await.unwrap();
        t.accept(notice("a")).await.unwrap();
        let look = t.store.look(&fence, DAY, seen).await.unwrap();
        assert_eq!((look.input_seq, look.new_inputs), (3, vec![notice("c"), notice("a")]));
    }

    async fn a_flood_from_one_source_is_refused_and_the_owner_still_gets_in(t: Home) {
        for n in 0..MAX_WAITING_INPUTS {
            t.accept(notice(&n.to_string())).await.unwrap();
        }
        assert_eq!(t.accept(notice("more")).await, Err(Error::InboxFull));
        assert!(t.accept(notice("0")).await.unwrap().repeat);
        assert!(!t.accept(message("1", "Hello")).await.unwrap().repeat);

        t.commit(&t.claim().await, step(0, [taken(notice("0"))])).await.unwrap();
        assert!(!t.accept(notice("more")).await.unwrap().repeat);
        assert_eq!(t.accept(notice("yet more")).await, Err(Error::InboxFull));
    }

    async fn numbers_have_no_gaps_when_inputs_and_steps_race(t: Home) {
        let fence = t.claim().await;
        let inputs = join_all((0..80).map(|n| t.accept(message(&(n / 2).to_string(), "Hello"))));
        let steps = async {
            for after in 0..40 {
                t.commit(&fence, step(after, [sent("Hi")])).await.unwrap();
                assert_eq!(t.commit(&fence, step(after, [sent("Hi")])).await, Err(Error::Fenced));
                let seen = t.messages(0, 1000).await;
                assert!(seen.iter().zip(1..).all(|(message, seq)| message.seq == seq));
            }
        };
        let (accepted, ()) = tokio::join!(inputs, steps);

        let messages = t.messages(0, 1000).await;
        assert!(messages.iter().map(|message| message.seq).eq(1..=80));
        for (n, accepted) in accepted.into_iter().enumerate() {
            let seq = accepted.unwrap().message_seq.unwrap();
            assert_eq!(messages[seq as usize - 1].id, (n / 2).to_string());
        }
        assert!(t.store.journal(&t.id, 0).await.unwrap().iter().map(|entry| entry.seq).eq(1..=40));
        let look = t.look(&fence).await;
        assert_eq!((look.input_seq, look.new_inputs.len()), (40, 40));
    }
}
