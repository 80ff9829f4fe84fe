//! Properties of trimming, on seeded histories.

use std::sync::Arc;

use fastrand::Rng;
use wakeful_journal::{Block, Call, CallId, CallResult, Item, Origin, Output, Part};

use crate::size;
use crate::trim::{Budget, shorten, to_fit};

/// Starts with a mark, by which it is known after a cut.
fn words(rng: &mut Rng, mark: usize) -> String {
    let (word, longest) = (["word ", "汉字"][rng.usize(..2)], [5, 50, 1500][rng.usize(..3)]);
    format!("<{mark}>{}", word.repeat(rng.usize(..longest)))
}

/// Inputs, replies and exchanges, each a group of items that must stay together.
fn history(rng: &mut Rng) -> Vec<Vec<Arc<Item>>> {
    let groups = (0..rng.usize(1..16)).map(|mark| {
        let text = words(rng, mark);
        let items = match if mark == 0 { 0 } else { rng.u8(..6) } {
            0 | 1 => vec![Item::Input { origin: Origin::Owner, parts: vec![Part::Text(text)] }],
            2 => vec![Item::Input { origin: Origin::Note, parts: vec![Part::Text(text)] }],
            3 => vec![Item::Reply(vec![Block::Text { text, extra: None }])],
            _ => {
                let (id, wire_id) = (CallId::mint(mark), mark.to_string());
                let output = Output::text(words(rng, mark));
                let result = CallResult { wire_id: wire_id.clone(), output };
                let arguments = serde_json::json!({ "text": text }).to_string();
                let call = Call { id, wire_id, tool: "look".to_owned(), arguments, extra: None };
                vec![Item::Reply(vec![Block::Call(call)]), Item::Results(vec![result])]
            }
        };
        items.into_iter().map(Arc::new).collect()
    });
    groups.collect()
}

fn mark(item: &Item) -> usize {
    let text = format!("{item:?}");
    text.split(['<', '>']).nth(1).unwrap().parse().unwrap()
}

#[test]
fn trimming_keeps_whole_exchanges_and_the_live_request_and_fits() {
    let (mut whole, mut cut) = (0, 0);
    for seed in 0..500 {
        let rng = &mut Rng::with_seed(seed);
        let (groups, live) = (history(rng), rng.usize(1..3));
        let budget =
            Budget { all: rng.u64(..4000), needed: rng.u64(500..5000), halve_needed: false };
        let trimmed = to_fit(&groups.concat(), "The preface".to_owned(), live, budget);
        let (note, kept) = trimmed.split_first().unwrap();
        assert!(format!("{note:?}").contains("The preface"), "seed {seed}");
        assert!(size::items(kept) <= budget.all.max(budget.needed), "seed {seed}");

        let kept_groups: Vec<_> = kept.chunk_by(|a, b| mark(a) == mark(b)).collect();
        assert!(kept_groups.is_sorted_by(|a, b| mark(&a[0]) < mark(&b[0])), "seed {seed}");
        for group in &kept_groups {
            assert_eq!(group.len(), groups[mark(&group[0])].len(), "seed {seed}");
            if let Item::Reply(blocks) = &*group[0] {
                for call in crate::state::calls(blocks) {
                    serde_json::from_str::<serde_json::Map<_, _>>(&call.arguments).unwrap();
                }
            }
        }

        let is_request = |item: &Item| matches!(item, Item::Input { origin: Origin::Owner, .. });
        let requests = groups.iter().rev().filter(|group| is_request(&group[0]));
        let requests: Vec<_> = requests.take(live).collect();
        let size = size::items(requests.iter().copied().flatten());
        assert!(kept.iter().any(|item| mark(item) == mark(&requests[0][0])), "seed {seed}");
        // What it must share the room with: the latest exchange, cut as short as can be.
        if size + 500 <= budget.needed {
            assert!(requests.iter().all(|group| kept.contains(&group[0])), "seed {seed}");
            whole += 1;
        } else if size > budget.needed {
            cut += 1;
        }
    }
    assert!(whole > 100 && cut > 10, "{whole} requests were kept whole, and {cut} cut");
}

#[test]
fn chinese_text_is_cut_between_characters_at_every_limit() {
    let text = "a汉字😀".repeat(20);
    for bytes in 0..text.len() {
        let short = shorten(&text, bytes);
        let (start, rest) = short.split_once(" […").unwrap();
        let (count, end) = rest.split_once(" bytes left out…] ").unwrap();
        assert!(text.starts_with(start) && text.ends_with(end));
        assert!((bytes.saturating_sub(7)..=bytes).contains(&(start.len() + end.len())));
        assert_eq!(start.len() + count.parse::<usize>().unwrap() + end.len(), text.len());
    }
    assert_eq!(shorten(&text, text.len()), text);
}
