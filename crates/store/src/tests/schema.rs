//! Opening a database, and migrating it.

use super::*;

on_both! {
    async fn a_newer_schema_is_refused_and_left_as_it_is(t: Home) {
        t.place.sql("UPDATE migrations SET version = version + 100").await;
        let versions = t.place.sql("SELECT version FROM migrations").await;
        let known = versions.len() as u64;

        assert_eq!(t.place.open().await.err(), Some(Error::TooNew { found: known + 100, known }));

        assert_eq!(t.place.sql("SELECT version FROM migrations").await, versions);
        assert_eq!(t.place.sql("SELECT name FROM bots").await, ["Ada"]);
    }

    async fn a_migration_that_fails_leaves_nothing(place: Place) {
        place.sql("CREATE TABLE events (of_another_program TEXT)").await;
        assert!(place.open().await.err().unwrap().to_string().contains("events"));
        place.sql("DROP TABLE events").await;
        Home::at(place).await;
    }

    async fn many_can_open_an_empty_database_at_once(place: Place) {
        let (runtime, start) = (tokio::runtime::Handle::current(), std::sync::Barrier::new(6));
        let open = move |place: &Place| {
            start.wait();
            runtime.block_on(place.open()).map(drop)
        };
        let shared = Arc::new((open, place));
        let openers = (0..6).map(|_| Arc::clone(&shared));
        let openers = openers.map(|it| tokio::task::spawn_blocking(move || it.0(&it.1)));
        for opened in join_all(openers).await {
            assert_eq!(opened.unwrap(), Ok(()));
        }
        assert_eq!(shared.1.sql("SELECT COUNT(*) FROM bots").await, ["0"]);
    }
}
