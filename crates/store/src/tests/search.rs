//! Finding messages, and keeping the index.

use wakeful_testkit::server::until;

use super::*;
use crate::search::reindex;

impl Home {
    /// One step, at a time that many milliseconds after `NOW`.
    async fn say(&self, later: i64, texts: impl IntoIterator<Item = impl AsRef<str>>) {
        let claim = self.store.claim(&self.id).await.unwrap();
        let events: Vec<_> = texts.into_iter().map(|text| sent(text.as_ref())).collect();
        let step = Step { at: Time(NOW.0 + later), ..step(claim.event_seq, events) };
        self.commit(&claim.fence, step).await.unwrap();
    }

    async fn find(&self, words: &str) -> Vec<u64> {
        self.find_in(words, None, None).await
    }

    async fn find_in(&self, words: &str, from: Option<i64>, to: Option<i64>) -> Vec<u64> {
        let [from, to] = [from, to].map(|later| later.map(|later| Time(NOW.0 + later)));
        let search = Search { words: words.to_owned(), from, to, limit: 5 };
        let found = self.store.search(&self.user, &self.id, search).await.unwrap();
        found.into_iter().map(|message| message.seq).collect()
    }

    async fn index_has(&self, word: &str) -> bool {
        let bytes = |row: &mut sql::Row| Ok([row.next::<Vec<u8>>()?, row.next()?].concat());
        let select = "SELECT first_term, body FROM search_pages";
        let pages = self.store.read(move |sql| async move { sql.all(select, &[], bytes).await });
        pages.await.unwrap().iter().any(|page| String::from_utf8_lossy(page).contains(word))
    }

    async fn erase(&self, seq: u64) {
        let (user, id) = (self.user.clone(), self.id.clone());
        let erase = self.store.write(move |sql| async move {
            sql.run("UPDATE messages SET text = 'Erased' WHERE seq = $1", &[&seq]).await?;
            reindex(&sql, &user, &id).await
        });
        erase.await.unwrap();
    }
}

fn notes(count: u64) -> impl Iterator<Item = String> {
    (1..=count).map(|n| format!("Note {n}"))
}

on_both! {
    async fn search_takes_any_case_and_script_before_and_after_indexing(t: Home) {
        t.say(0, ["Blue WHALE", "whale, blue", "ÉCOLE Привет", "明天开会", "100% sure!", "ฉันชอบกินข้าวผัด", "東京タワーに行く"]).await;
        let cases = [
            ("blue whale", &[1, 2][..]), ("ecole привет", &[3]), ("开会", &[4]), ("100% sure", &[5]),
            ("ข้าว", &[6]), ("タワー", &[7]), ("_", &[]), ("%", &[]), ("'; --\0", &[]),
        ];
        for is_indexed in [false, true] {
            for (query, found) in cases {
                assert_eq!(t.find(query).await, found, "{query}");
            }
            assert_eq!(t.index_has("whale").await, is_indexed);
            t.say(0, std::iter::repeat_n("Other", 150)).await;
        }
    }

    async fn search_finds_nothing_of_another_user_or_conversation(t: Home) {
        t.say(0, notes(200)).await;
        assert_eq!(t.find("17").await[0], 17);
        let other = t.store.add_bot(&t.user, bot("Bob")).await.unwrap().conversation;
        let search = Search { words: "note".to_owned(), limit: 9, ..Search::default() };
        assert_eq!(t.store.search(&UserId::mint("other"), &t.id, search.clone()).await, Ok(vec![]));
        assert_eq!(t.store.search(&t.user, &other, search).await, Ok(vec![]));
    }

    async fn a_period_narrows_a_search_and_without_words_is_listed(t: Home) {
        for later in [10, 20, 30] {
            t.say(later, ["Rain", "Sun"]).await;
        }
        for _indexed in [false, true] {
            assert_eq!(t.find_in("rain", Some(20), None).await, [5, 3]);
            assert_eq!(t.find_in("rain", None, Some(20)).await, [1]);
            assert_eq!(t.find_in("", Some(20), Some(30)).await, [4, 3]);
            assert_eq!(t.find_in(" ", None, Some(40)).await, [6, 5, 4, 3, 2]);
            assert_eq!(t.find_in("", Some(30), Some(10)).await, [0; 0]);
            t.say(40, notes(200)).await;
        }
        assert!(t.index_has("rain").await);
    }

    async fn a_file_is_found_by_its_name_and_a_reaction_is_not_found(t: Home) {
        let file = Attachment { file: FileId::mint("1"), name: "Lease.pdf".to_owned(), media_type: "application/pdf".to_owned(), size: 1, path: String::new(), image: None };
        let with_file = Event::Sent(Message { files: vec![file], ..Message::new(Role::Bot, "") });
        t.accept(message("1", "Good 👍")).await.unwrap();
        t.commit(&t.claim().await, step(0, [reaction("👍"), with_file])).await.unwrap();
        assert_eq!((t.find("👍").await, t.find("lease").await, t.find("").await), (vec![1], vec![3], vec![3, 1]));
    }

    async fn a_growing_conversation_is_indexed_without_a_search(t: Home) {
        t.say(0, notes(500)).await;
        assert!(!t.index_has("note").await);
        t.say(0, notes(20)).await;
        until("the index", async || t.index_has("note").await.then_some(())).await;
    }

    async fn segments_are_merged_while_searches_go_on(t: Home) {
        for round in 0..10 {
            t.say(0, (1..=130).map(|n| format!("Note x{}x", round * 130 + n))).await;
            let seqs = [1, round * 65 + 7, round * 130 + 130];
            let found = join_all(seqs.map(async |seq| t.find(&format!("x{seq}x")).await)).await;
            assert_eq!(found, seqs.map(|seq| [seq]));
        }
        assert!(t.place.sql("SELECT first_seq FROM search_segments").await.len() <= 3);
    }

    async fn an_erased_text_leaves_no_trace_in_the_index(t: Home) {
        t.say(0, notes(200).chain(["The code is quokka".to_owned()])).await;
        assert_eq!((t.find("quokka").await, t.index_has("quokka").await), (vec![201], true));
        t.erase(201).await;
        assert!(!t.index_has("quokka").await);
        assert_eq!((t.find("quokka").await, t.find("erased").await), (vec![], vec![201]));
        assert_eq!((t.index_has("quokka").await, t.index_has("note").await), (false, true));
    }

    async fn a_segment_made_before_an_erasure_is_not_saved(t: Home) {
        t.say(0, notes(200).chain(["The code is quokka".to_owned()])).await;
        let built = t.store.next_piece(&t.id).await.unwrap().unwrap();
        t.erase(201).await;
        assert_eq!(t.store.save_piece(built).await, Ok(false));
        assert!(!t.index_has("quokka").await);
    }

    async fn removing_a_bot_removes_its_index(t: Home) {
        t.say(0, notes(200)).await;
        t.find("note").await;
        assert!(t.index_has("note").await);
        t.store.remove_bot(&t.user, &t.bot.id).await.unwrap();
        assert!(!t.index_has("note").await);
    }
}
