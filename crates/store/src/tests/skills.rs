//! Skills and their history.

use super::*;

impl Home {
    async fn save(&self, name: &str, text: &str) -> (u64, bool) {
        let saved = self.store.save_skill(&self.user, NOW, skill(name, text), String::new()).await;
        saved.map(|(skill, is_new)| (skill.version, is_new)).unwrap()
    }

    /// The text of `mail` after that, unless it is then removed.
    async fn revert(&self, to: Option<u64>) -> Option<String> {
        self.store.revert_skill(&self.user, "mail", to, NOW).await.unwrap();
        self.text().await
    }

    async fn text(&self) -> Option<String> {
        let skill = self.store.skill(&self.user, "mail", None).await.ok()?;
        let file = self.store.skill_file(&self.user, &skill, "SKILL.md").await.unwrap();
        String::from_utf8(file.bytes).ok()
    }

    async fn count(&self, table: &str) -> u64 {
        self.place.sql(&format!("SELECT COUNT(*) FROM {table}")).await[0].parse().unwrap()
    }

    /// As many skills as a test would take too long to save.
    async fn fill(&self, count: u64, removed: u8) {
        let insert = format!(
            "WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {count})
             INSERT INTO skill_versions (user_id, name, version, latest, revision, at, note, removed, manual, description, files)
             SELECT '{}', 'skill-' || n, 1, 1, 0, 0, '', {removed}, 0, '', '[]' FROM numbers",
            self.user
        );
        self.place.sql(&insert).await;
    }
}

on_both! {
    async fn a_skill_keeps_its_bytes_and_stores_each_file_once(t: Home) {
        assert_eq!(t.save("mail", "one").await, (1, true));
        assert_eq!(t.save("mail", "one").await, (1, false));
        assert_eq!(t.save("mail", "two").await, (2, true));

        let first = t.store.skill(&t.user, "mail", Some(1)).await.unwrap();
        assert_eq!(t.store.skill_files(&t.user, &first).await.unwrap(), skill("mail", "one").files);
        assert_eq!(t.count("skill_contents").await, 3);

        let other = UserId::mint("other");
        assert_eq!(t.store.skills(&other, false).await, Ok(Vec::new()));
        assert!(t.store.skill_file(&other, &first, "SKILL.md").await.is_err());
        assert_eq!(t.store.remove_skill(&other, "mail", NOW).await, Err(Error::NotFound("skill")));
    }

    async fn each_undo_goes_further_back_and_loses_nothing(t: Home) {
        for text in ["one", "two", "three"] {
            t.save("mail", text).await;
        }
        t.store.remove_skill(&t.user, "mail", NOW).await.unwrap();
        assert_eq!(t.store.skills(&t.user, true).await.unwrap()[0].name, "mail");

        for text in [Some("three"), Some("two"), Some("one"), None, Some("one")] {
            assert_eq!(t.revert(None).await.as_deref(), text);
        }
        assert_eq!(t.revert(Some(3)).await.unwrap(), "three");
        assert_eq!(t.revert(Some(3)).await.unwrap(), "three");
        assert_eq!(t.revert(None).await.unwrap(), "one");
    }

    async fn history_is_bounded_and_old_files_go_with_it(t: Home) {
        for number in 0..MAX_SKILL_VERSIONS + 2 {
            t.save("mail", &number.to_string()).await;
        }
        let history = t.store.skill_history(&t.user, "mail").await.unwrap();
        assert_eq!((history.len() as u64, history[0].version), (MAX_SKILL_VERSIONS, MAX_SKILL_VERSIONS + 2));
        assert_eq!(t.count("skill_contents").await, MAX_SKILL_VERSIONS + 1);
        assert_eq!(t.store.revert_skill(&t.user, "mail", Some(2), NOW).await, Err(Error::NoSuchVersion(2)));
        assert_eq!(t.revert(Some(3)).await.unwrap(), "2");

        t.store.erase_skill(&t.user, "mail").await.unwrap();
        assert_eq!((t.count("skill_versions").await, t.count("skill_contents").await), (0, 0));
    }

    async fn the_number_of_skills_is_bounded(t: Home) {
        t.save("mail", "one").await;
        t.fill(MAX_SKILLS - 1, 0).await;
        let saved = t.store.save_skill(&t.user, NOW, skill("new", ""), String::new()).await;
        assert_eq!(saved, Err(Error::TooManySkills));
        assert_eq!(t.save("mail", "two").await, (2, true));
    }

    async fn only_the_latest_removed_skills_are_kept(t: Home) {
        t.fill(MAX_REMOVED_SKILLS, 1).await;
        t.save("mail", "one").await;
        t.store.remove_skill(&t.user, "mail", NOW).await.unwrap();
        assert_eq!(t.store.skills(&t.user, true).await.unwrap().len() as u64, MAX_REMOVED_SKILLS);
        assert_eq!(t.revert(None).await.unwrap(), "one");
    }

    async fn saves_at_the_same_time_each_get_a_version(t: Home) {
        let mut saved = join_all(["a", "b", "c", "d"].map(|text| t.save("mail", text))).await;
        saved.sort_unstable();
        assert_eq!(saved, [1, 2, 3, 4].map(|version| (version, true)));
        assert_eq!(t.store.skills(&t.user, false).await.unwrap().len(), 1);
    }

    async fn a_step_saves_and_undoes_and_prompts_see_it(t: Home) {
        t.save("taxes", "one").await;
        let save = |bundle| Change::SaveSkill { bundle, note: "Learned".to_owned() };
        let revert = |name: &str, to| Change::RevertSkill { name: name.to_owned(), to };
        let changes = vec![
            save(skill("mail", "one")),
            save(skill("mail", "two")),
            revert("mail", None),
            revert("mail", Some(9)),
            revert("gone", None),
            save(Bundle { is_manual: true, ..skill("deploy", "one") }),
        ];
        t.commit(&t.claim().await, Step { changes, ..step(0, []) }).await.unwrap();

        assert_eq!(t.text().await.unwrap(), "one");
        let history = t.store.skill_history(&t.user, "mail").await.unwrap();
        assert_eq!((&history[1].bot, &*history[1].note), (&Some(t.bot.id.clone()), "Learned"));
        let listed = t.store.knowledge(&t.user, &t.bot.id).await.unwrap().skills;
        let listed: Vec<_> = listed.iter().map(|skill| (&*skill.name, skill.version)).collect();
        assert_eq!(listed, [("mail", 3), ("taxes", 1)]);
    }
}
