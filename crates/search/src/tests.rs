use crate::*;

fn segment(texts: &[&str]) -> Segment {
    let mut builder = Builder::default();
    texts.iter().for_each(|text| builder.add(text, false));
    builder.finish()
}

fn best(query: &str, texts: &[&str]) -> Vec<usize> {
    Finder::new(&Query::typed(query), &[(0, segment(texts))]).best(10)
}

#[test]
fn a_word_is_found_in_any_case_form_and_script() {
    let cases = [
        ("list_routines", "routine"),
        ("pdf-forms", "PDF"),
        ("createPullRequest", "pull"),
        ("on YouTube", "youtube"),
        ("à l'ÉCOLE", "ecole"),
        ("Große Straße", "STRASSE"),
        ("ΟΔΟΣ", "οδός"),
        ("İSTANBUL", "istanbul"),
        ("ПРИВЕТ, мир", "привет"),
        ("مَرْحَبًا", "مرحبا"),
        ("नमस्ते दुनिया", "दुनिया"),
        ("明天开会", "开会"),
        ("我家有只猫", "猫"),
        ("妹妹养了一条狗", "我的狗叫什么"),
        ("東京タワーに行く", "ﾀﾜｰ"),
        ("고양이가 귀엽다", "고양이"),
        ("ฉันชอบกินข้าวผัด", "ข้าว"),
        ("新的Kindle到货", "kindle"),
        ("ＡＢＣ１２３", "abc123"),
        ("She is running", "who runs?"),
        ("The children swam", "child swimming"),
        ("\u{FEFF}Done 🎉\r\n", "🎉"),
        ("To be, or not to be", "not to be"),
    ];
    for (place, (_, query)) in cases.iter().enumerate() {
        assert_eq!(rank(query, cases.map(|(text, _)| text)), [place], "{query}");
    }
}

#[test]
fn a_query_that_matches_nothing_gives_nothing() {
    let texts = ["What is the time?", "I won't go", "孩子在学校", "None of them", "ฉันชอบกิน"];
    for query in ["What is the walrus?", "win", "量子力学", "nonexistent", "ชอล์ก", "_", ""]
    {
        assert_eq!((rank(query, texts), best(query, &texts)), (vec![], vec![]), "{query}");
    }
}

#[test]
fn an_address_or_id_comes_before_its_words_in_another_order() {
    let texts = ["ann@bob.org", "bob@ann.org", "https://a.io/7/12", "https://a.io/12/7"];
    for (place, text) in texts.iter().enumerate() {
        assert_eq!((rank(text, texts)[0], best(text, &texts)[0]), (place, place), "{text}");
    }
}

#[test]
fn a_word_is_found_at_each_letter_as_it_is_typed() {
    for word in ["running", "bought", "happiness", "parties", "reservation", "41234", "привет"]
    {
        for typed in 4..=word.chars().count() {
            let start: String = word.chars().take(typed).collect();
            assert_eq!(best(&start, &["Other", word]), [1], "{start}");
        }
    }
    assert_eq!(best("ca", &["cat", "can", "dog"]), [0]);
    assert_eq!(best("cat", &["cat and dog and bird", "catalog"]), [0, 1]);
    assert_eq!(rank("cat", ["cat", "catalog"]), [0]);
    assert_eq!(rank("cata", ["cat", "catalog"]), [1]);
}

#[test]
fn a_question_finds_the_answer_past_filler_and_words_find_only_themselves() {
    for filler in ["ok", "Got it, thanks!", "Saved as note 1."] {
        let talk = ["Lunch at noon", "What is the wifi password?", "hunter2", "Rain later"];
        let texts: Vec<_> = talk.into_iter().flat_map(|text| [filler, text]).collect();
        let found = best("What's the password?", &texts);
        assert_eq!(found[..2], [3, 5], "{filler}");
        assert!(found.iter().all(|place| *place == 0 || texts[*place] != filler), "{filler}");
        assert_eq!(best("wifi password", &texts), [3]);
    }
}

#[test]
fn a_brief_remark_does_not_part_a_question_from_its_answer() {
    let texts = [
        "The garden needs water every second day",
        "Where did you park?",
        "Let me think",
        "Level four, behind the green pillar",
        "Dinner tonight will be lentil soup",
    ];
    assert!(best("Where did we park?", &texts)[..3].contains(&3));
}

#[test]
fn the_speaker_whom_a_question_names_comes_first() {
    let texts = ["Ann: Bob, I paint", "Cy: Hello", "Cy: Lovely day", "Bob: Ann, I paint"];
    assert_eq!(best("What does Ann paint?", &texts)[0], 0);
    assert_eq!(best("What does Bob paint?", &texts)[0], 3);
}

#[test]
fn a_rare_word_wins_even_in_a_long_message_among_many_short_matches() {
    let long = format!("{} quokka", "Many other words here. ".repeat(500));
    let mut texts = vec![long.as_str()];
    texts.extend(["zoo trip", "bus ride", "hot lunch"].iter().cycle().take(3000));
    assert_eq!(best("quokka zoo trip", &texts)[0], 0);
}

#[test]
fn in_a_long_history_a_frequent_word_is_read_in_part_and_a_rare_one_in_full() {
    let notes = [segment(&["Note"; 1000])];
    let mut segments = vec![(0, segment(&["Note on a quokka"]))];
    segments.extend((0..400).map(|n| (1 + n * 1000, Segment::merge(&notes))));
    let query = Query::typed("quokka note");
    let finder = Finder::new(&query, &segments);
    assert_eq!(finder.best(2)[0], 0);
    let note = &finder.found[1];
    assert_eq!((note.hits.len(), note.spread.round()), (300_000, 400_001.0));
}

#[test]
fn merged_segments_equal_one_that_was_built_whole() {
    let texts: Vec<_> = (0..900).map(|n| format!("Ann: word{} and word{n}?", n % 7)).collect();
    let texts: Vec<_> = texts.iter().map(String::as_str).collect();
    let pieces: Vec<_> = texts.chunks(200).map(segment).collect();
    assert!(segment(&texts).pages.len() > 1);
    assert_eq!(Segment::merge(&pieces), segment(&texts));
}

#[test]
fn a_damaged_page_is_read_as_far_as_it_goes() {
    let mut segment = segment(&["apple", "zebra"]);
    segment.pages[0].body.pop();
    assert_eq!(Finder::new(&Query::typed("apple zebra"), &[(0, segment)]).best(10), [0]);
}
