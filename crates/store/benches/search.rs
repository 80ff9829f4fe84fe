//! `make bench`: searches of one conversation of a million messages, on SQLite. It fails if a kind of
//! search misses the target. Given `WAKEFUL_TEST_POSTGRES`, it uses that instead.

use std::process::ExitCode;
use std::time::{Duration, Instant};

use wakeful_journal::{BotId, ConversationId, Time};
use wakeful_store::{Bot, Search, Store};
use wakeful_testkit::database::{fresh_postgres, run_sql};

const MESSAGES: u64 = 1_000_000;
const MINUTE: i64 = 60_000;
const TARGET: Duration = Duration::from_millis(50);
const VOCABULARY: f64 = 100_000.0;
/// The most frequent words of the vocabulary. The others are made up.
const COMMON: [&str; 20] = [
    "the", "i", "to", "a", "and", "you", "it", "is", "of", "that", "in", "for", "my", "we", "on",
    "what", "with", "was", "have", "did",
];

type Words = fn() -> String;

#[tokio::main]
async fn main() -> ExitCode {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).expect("a folder");
    let (store, address) = if std::env::var_os("WAKEFUL_TEST_POSTGRES").is_some() {
        let url = fresh_postgres().await;
        (Store::open_postgres(&url).await, url)
    } else {
        let path = folder.path().join("wakeful.db");
        (Store::open_sqlite(&path).await, path.display().to_string())
    };
    let store = store.expect("a store");
    let user = store.first_user(Time(0)).await.expect("a user");
    let id = store.add_bot(&user, bot()).await.expect("a bot").conversation;
    let search = async |words: String, minutes: Option<(i64, i64)>| {
        let (from, to) = minutes.map(|(from, to)| (Time(from * MINUTE), Time(to * MINUTE))).unzip();
        let started = Instant::now();
        let found = store.search(&user, &id, Search { words, from, to, limit: 20 }).await;
        assert!(!found.expect("a search").is_empty());
        started.elapsed()
    };

    eprintln!("Writing a million messages…");
    fastrand::seed(1);
    write(&address, 1, MESSAGES - 100).await;
    let indexing = search(word(30), None).await;
    // As in use, the newest messages are not in the index.
    write(&address, MESSAGES - 99, MESSAGES).await;

    let month = Some((500_000, 543_200));
    let kinds: [(_, Words, _); 7] = [
        ("A rare word", || word(fastrand::usize(50_000..100_000)), None),
        (
            "Three frequent words",
            || [20, 30, 40].map(|n| word(n + fastrand::usize(..10))).join(" "),
            None,
        ),
        ("A question of 12 words", || format!("{}?", words(12)), None),
        ("The three commonest words", || COMMON[..3].join(" "), None),
        (
            "Two letters of a word",
            || word(fastrand::usize(20..100)).chars().take(2).collect(),
            None,
        ),
        ("A question, in one month", || format!("{}?", words(12)), month),
        ("One month, without words", String::new, month),
    ];
    println!("\n| Search of a million messages | Median | Slowest | Target |\n|---|---|---|---|");
    let mut all_hold = true;
    for (name, query, period) in kinds {
        let mut times = Vec::new();
        for _ in 0..21 {
            times.push(search(query(), period).await);
        }
        times.sort_unstable();
        let (median, slowest) = (times[10], times[20]);
        let verdict = if median < TARGET { "" } else { ", MISSED" };
        println!("| {name} | {median:.1?} | {slowest:.1?} | {TARGET:?}{verdict} |");
        all_hold &= median < TARGET;
    }
    let size = run_sql(&address, "SELECT SUM(bytes) / 1000000 FROM search_segments").await;
    let size: f64 = size[0].parse().expect("a number");
    println!("\nIndexing them all took {indexing:.1?}, and the index has {size:.0} MB.");
    if all_hold { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// One message a minute, of 5 to 35 words. It goes behind the store's back, which takes seconds.
async fn write(address: &str, first: u64, last: u64) {
    for start in (first..=last).step_by(20_000) {
        let seqs = start..=last.min(start + 19_999);
        let rows: Vec<_> =
            seqs.map(|seq| format!("({seq}, '{}')", words(fastrand::usize(5..=35)))).collect();
        let insert = format!(
            "WITH new (seq, text) AS (VALUES {})
             INSERT INTO messages (conversation_id, user_id, seq, id, at, role, text)
             SELECT id, user_id, seq, 'm' || seq, CAST(seq AS BIGINT) * {MINUTE}, 'user', text FROM new, conversations",
            rows.join(",")
        );
        run_sql(address, &insert).await;
    }
    run_sql(address, &format!("UPDATE conversations SET message_seq = {last}")).await;
}

/// By Zipf's law: the nth word is n times rarer than the first.
fn words(count: usize) -> String {
    let words = (0..count).map(|_| word(VOCABULARY.powf(fastrand::f64()) as usize - 1));
    words.collect::<Vec<_>>().join(" ")
}

fn word(rank: usize) -> String {
    let mut letters = fastrand::Rng::with_seed(rank as u64);
    let made_up = || (0..letters.usize(4..10)).map(|_| letters.lowercase()).collect();
    COMMON.get(rank).map_or_else(made_up, |word| (*word).to_owned())
}

fn bot() -> Bot {
    Bot {
        id: BotId::mint("ada"),
        conversation: ConversationId::mint("ada"),
        name: "Ada".to_owned(),
        instructions: String::new(),
        model: "main".to_owned(),
        avatar: String::new(),
        archived: false,
        created_at: Time(0),
    }
}
