//! Adding, finding, changing and removing bots.

use super::*;

on_both! {
    async fn a_bot_is_found_by_id_or_by_name_in_any_case(t: Home) {
        let emile = t.store.add_bot(&t.user, bot("Émile")).await.unwrap();
        for known in [emile.id.as_str(), "Émile", "éMILE"] {
            assert_eq!(t.store.bot(&t.user, known).await.as_ref(), Ok(&emile));
        }
        assert_eq!(t.store.bot(&t.user, "É%").await, Err(Error::NotFound("bot")));
    }

    async fn a_name_cannot_hide_another_bots_id(t: Home) {
        t.store.add_bot(&t.user, bot(t.bot.id.as_str())).await.unwrap();
        assert_eq!(t.store.bot(&t.user, t.bot.id.as_str()).await, Ok(t.bot));
    }

    async fn a_name_in_use_is_refused_except_to_its_bearer(t: Home) {
        let in_use = Err(Error::NameTaken("Ada".to_owned()));
        assert_eq!(t.store.add_bot(&t.user, bot("ADA")).await, in_use);
        let other = t.store.add_bot(&t.user, bot("Bo")).await.unwrap();
        assert_eq!(t.store.change_bot(&t.user, &other.id, rename("ada")).await, in_use);
        let renamed = t.store.change_bot(&t.user, &t.bot.id, rename("ADA")).await;
        assert_eq!(renamed.unwrap().name, "ADA");
    }

    async fn one_of_many_who_want_a_name_at_once_gets_it(t: Home) {
        let added = join_all((0..8).map(|_| t.store.add_bot(&t.user, bot("Bo")))).await;
        let refusals: Vec<_> = added.into_iter().filter_map(Result::err).collect();
        assert_eq!(refusals, vec![Error::NameTaken("Bo".to_owned()); 7]);
    }

    async fn bots_are_listed_by_name_a_page_at_a_time(t: Home) {
        for name in ["dee", "Cy", "bo"] {
            t.store.add_bot(&t.user, bot(name)).await.unwrap();
        }
        for (after, page) in [("", &["Ada", "bo", "Cy"][..]), ("Cy", &["dee"]), ("dee", &[])] {
            let bots = t.store.bots(&t.user, after, 3).await.unwrap();
            assert_eq!(bots.iter().map(|bot| &bot.name).collect::<Vec<_>>(), page);
        }
    }

    async fn a_change_leaves_the_other_fields_alone(t: Home) {
        let change = BotChange { instructions: Some(String::new()), ..BotChange::default() };
        let changed = t.store.change_bot(&t.user, &t.bot.id, change).await;
        assert_eq!(changed, Ok(Bot { instructions: String::new(), ..t.bot.clone() }));

        let change = BotChange { model: Some("cheap".to_owned()), ..rename("Bo") };
        let changed = t.store.change_bot(&t.user, &t.bot.id, change).await.unwrap();
        assert_eq!([&changed.name, &changed.instructions, &changed.model], ["Bo", "", "cheap"]);
        assert_eq!(t.store.bot(&t.user, "bo").await, Ok(changed));
        assert_eq!(t.store.bot(&t.user, "ada").await, Err(Error::NotFound("bot")));
    }

    async fn a_change_to_an_unknown_id_is_not_found_even_if_that_is_a_name(t: Home) {
        let changed = t.store.change_bot(&t.user, &"Ada".to_owned().into(), rename("Bo")).await;
        assert_eq!(changed, Err(Error::NotFound("bot")));
    }

    async fn removing_a_bot_takes_all_that_it_had_but_not_what_it_spent(t: Home) {
        t.accept(message("1", "Hello")).await.unwrap();
        t.add_file(photo()).await.unwrap();
        let fence = t.claim().await;
        t.commit(&fence, step(0, [replied(70), sent("Hi")])).await.unwrap();

        t.store.remove_bot(&t.user, &t.bot.id).await.unwrap();

        for table in ["bots", "conversations", "inputs", "events", "messages", "files"] {
            let count = t.place.sql(&format!("SELECT COUNT(*) FROM {table}")).await;
            assert_eq!(count, ["0"], "{table}");
        }
        assert_eq!(t.store.remove_bot(&t.user, &t.bot.id).await, Err(Error::NotFound("bot")));
        assert_eq!(t.store.claim(&t.id).await, Err(Error::NotFound("conversation")));
        assert_eq!(t.store.window(&t.id).await, Err(Error::Fenced));
        assert_eq!(t.commit(&fence, step(2, [sent("Late")])).await, Err(Error::Fenced));

        let heir = t.store.add_bot(&t.user, bot("Ada")).await.unwrap();
        let fence = t.store.claim(&heir.conversation).await.unwrap().fence;
        assert_eq!(t.look(&fence).await.spent_today, Money(70));
    }

    async fn a_bot_can_be_removed_in_the_middle_of_a_step(t: Home) {
        let fence = t.claim().await;
        let mut events = vec![Event::Stopped; 500];
        events.push(Event::ModelChosen { name: "cheap".to_owned() });
        let remove = async {
            t.conversation().await;
            t.store.remove_bot(&t.user, &t.bot.id).await
        };
        let (committed, removed) = tokio::join!(t.commit(&fence, step(0, events)), remove);
        assert!(matches!(committed, Ok(false) | Err(Error::Fenced)), "{committed:?}");
        assert_eq!(removed, Ok(()));
    }
}
