use super::*;

impl Home {
    async fn remember(&self, at: Time, memory: NewMemory) -> Result<Memory> {
        self.store.add_memory(&self.user, Some(self.bot.id.clone()), at, memory).await
    }

    async fn known(&self, bot: &BotId) -> [Vec<String>; 3] {
        let Knowledge { profile, log, notes, .. } =
            self.store.knowledge(&self.user, bot).await.unwrap();
        [profile, log, notes].map(|facts| facts.into_iter().map(|fact| fact.text).collect())
    }
}

fn told(text: &str) -> Event {
    Event::Told { origin: Origin::Owner, parts: vec![Part::Text(text.to_owned())] }
}

on_both! {
    async fn events_are_ordered_by_score_and_only_the_profile_is_shared(t: Home) {
        let week = HOUR * 24 * 7;
        for (text, importance, weeks) in [("old and great", 10, 0), ("older", 4, 0), ("new and small", 3, 4), ("new", 5, 4)] {
            t.remember(NOW + week * weeks, NewMemory { importance, ..memory(Tier::Log, text) }).await.unwrap();
        }
        t.remember(NOW, memory(Tier::Profile, "Is vegan")).await.unwrap();
        assert_eq!(t.known(&t.bot.id).await[1], ["new", "old and great", "new and small", "older"]);
        let other = t.store.add_bot(&t.user, bot("Bo")).await.unwrap();
        t.store.remove_bot(&t.user, &t.bot.id).await.unwrap();
        assert_eq!(t.known(&other.id).await, [vec!["Is vegan"], vec![], vec![]]);
    }

    async fn a_note_goes_after_ninety_days(t: Home) {
        for (text, days) in [("first", 0), ("second", 50), ("third", 91)] {
            t.remember(NOW + HOUR * 24 * days, memory(Tier::Note, text)).await.unwrap();
        }
        assert_eq!(t.known(&t.bot.id).await[2], ["third", "second"]);
    }

    async fn a_full_profile_refuses_the_owner_and_logs_for_a_model(t: Home) {
        let mut first = None;
        for number in 0..4 {
            first.get_or_insert(t.remember(NOW, memory(Tier::Profile, &number.to_string().repeat(1000))).await.unwrap().id);
        }
        assert_eq!(t.remember(NOW, memory(Tier::Profile, "one more")).await, Err(Error::ProfileFull));
        let changes = vec![Change::Remember(memory(Tier::Profile, "one more"))];
        t.commit(&t.claim().await, Step { changes, ..step(0, []) }).await.unwrap();
        assert_eq!(t.known(&t.bot.id).await[1], ["one more"]);

        let new = t.remember(NOW, NewMemory { replaces: first, ..memory(Tier::Profile, "short") }).await.unwrap();
        assert_eq!(t.remember(NOW, memory(Tier::Profile, "short")).await, Ok(new));
        let saved = join_all((0..100).map(|number| t.remember(NOW, memory(Tier::Profile, &format!("f{number}"))))).await;
        assert_eq!((saved.iter().flatten().count(), t.known(&t.bot.id).await[0].len()), (96, 100));
    }

    async fn a_summary_saves_nothing_twice_revives_nothing_and_names_no_message(t: Home) {
        t.accept(message("1", "An unrelated message")).await.unwrap();
        let fence = t.claim().await;
        let summed_up = |text| NewMemory { author: Author::Summary, ..memory(Tier::Log, text) };
        let (kept, forgotten) = (summed_up("Kept"), summed_up("Forgotten"));
        let mut changes = vec![Change::Remember(kept.clone()), Change::Remember(forgotten.clone()), Change::Forget(forgotten.id)];
        changes.extend(["Kept", "Forgotten"].map(|text| Change::Remember(summed_up(text))));
        t.commit(&fence, Step { changes, ..step(0, []) }).await.unwrap();
        assert_eq!(t.store.erase_memory(&t.user, &kept.id, true, NOW).await, Err(Error::NoSource));
        assert_eq!(t.known(&t.bot.id).await[1], ["Kept"]);
    }

    async fn an_edit_withdraws_the_old_wording_and_erasing_that_spares_the_new(t: Home) {
        let id = t.remember(NOW, memory(Tier::Log, "Lives in Berlin")).await.unwrap().id;
        let change = MemoryChange { text: Some("No longer lives in Berlin".to_owned()), importance: None };
        t.store.change_memory(&t.user, &id, change).await.unwrap();
        assert_eq!(t.store.knowledge(&t.user, &t.bot.id).await.unwrap().withdrawn, ["Lives in Berlin"]);
        let all = t.store.memories(&t.user, MemoryFilter { with_replaced: true, limit: 9, ..MemoryFilter::default() }).await.unwrap();
        let old = all.iter().find(|memory| memory.replaced_by == Some(id.clone())).unwrap();
        t.store.erase_memory(&t.user, &old.id, false, NOW).await.unwrap();
        assert_eq!(t.known(&t.bot.id).await[1], ["No longer lives in Berlin"]);
    }

    async fn erasure_rewrites_what_had_the_words_and_fences_who_knew_them(t: Home) {
        let fact = "The safe's code is 4711";
        t.accept(message("1", "Keep this: forty-seven eleven")).await.unwrap();
        let (fence, secret) = (t.claim().await, memory(Tier::Profile, fact));
        let events = [told("Keep this: forty-seven eleven"), sent("Noted that the safe's code is 4711."), sent("Anything else?")];
        t.commit(&fence, Step { changes: vec![Change::Remember(secret.clone())], ..step(0, events) }).await.unwrap();
        let other = t.store.add_bot(&t.user, bot("Bo")).await.unwrap().conversation;
        let other = t.store.claim(&other).await.unwrap().fence;

        assert_eq!(t.store.erase_memory(&UserId::mint("other"), &secret.id, true, NOW).await, Err(Error::NotFound("memory")));
        assert_eq!(t.store.erase_memory(&t.user, &secret.id, true, NOW).await, Ok([t.id.clone()].into()));
        assert_eq!(t.texts().await, ["[erased]", "Noted that [erased].", "Anything else?"]);
        assert_eq!(t.events().await, [told("[erased]"), sent("Noted that [erased]."), sent("Anything else?"), Event::Erased]);
        assert_eq!(t.commit(&fence, step(3, [])).await, Err(Error::Fenced));
        assert_eq!(t.look(&t.claim().await).await.new_inputs[0].body, Body::text("[erased]"));
        // It had read the memories before, and only now writes them down.
        assert_eq!(t.commit(&other, step(0, [opened(Reason::First)])).await, Err(Error::Fenced));
    }
}
