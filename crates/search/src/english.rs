//! What search knows of English. Nothing here comes from any one body of text.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use rust_stemmers::{Algorithm, Stemmer};

/// Words that say little of what a text is about.
const COMMON: &str = "\
    a about above after again against all also am an and any are as at be because been before \
    being below between both but by can cannot could d did do does doing done down during each \
    few for from further had has have having he her here hers herself him himself his how i if \
    in into is it its itself just ll m me might more most must my myself no nor not of off on \
    once only or other our ours ourselves out over own re s same shall she should so some such \
    than that the their theirs them themselves then there these they this those through to too \
    under until up us ve very was we were what when where which while who whom whose why will \
    with would you your yours yourself yourselves";

/// A message of nothing but these and common words only acknowledges another.
const NODS: &str = "ack alright cool fine good got great k noted ok okay right sure thank thanks understood yeah yep yes";

const QUESTION_WORDS: &str = "how what when where which who whom whose why";

/// Each base form, and then the forms that no stemmer would lead back to it.
const IRREGULAR: &str = "\
    arise arose arisen, awake awoke awoken, beat beaten, become became, begin began begun, bend \
    bent, bite bitten, bleed bled, blow blew blown, break broke broken, breed bred, bring \
    brought, build built, burn burnt, buy bought, catch caught, choose chose chosen, come came, \
    creep crept, deal dealt, dig dug, draw drew drawn, dream dreamt, drink drank drunk, drive \
    drove driven, eat ate eaten, fall fell fallen, feed fed, feel felt, fight fought, find \
    found, flee fled, fly flew flown, forbid forbade forbidden, forget forgot forgotten, forgive \
    forgave forgiven, freeze froze frozen, get got gotten, give gave given, go goes went gone, \
    grow grew grown, hang hung, hear heard, hide hid hidden, hold held, keep kept, know knew \
    known, lead led, learn learnt, leave left, lend lent, lose lost, make made, mean meant, meet \
    met, pay paid, ride rode ridden, ring rang rung, rise risen, run ran, say said, see saw \
    seen, seek sought, sell sold, send sent, shake shook shaken, shoot shot, show shown, shrink \
    shrank shrunk, sing sang sung, sink sank sunk, sit sat, sleep slept, slide slid, speak spoke \
    spoken, spend spent, spin spun, stand stood, steal stole stolen, stick stuck, sting stung, \
    strike struck, swear swore sworn, sweep swept, swim swam swum, swing swung, take took taken, \
    teach taught, tear tore torn, tell told, think thought, throw threw thrown, understand \
    understood, wake woke woken, wear wore worn, weep wept, win won, withdraw withdrew \
    withdrawn, write wrote written, child children, foot feet, goose geese, knife knives, man \
    men, mouse mice, person people, shelf shelves, tooth teeth, wife wives, woman women";

/// What an unfinished word may be on its way to.
const ENDINGS: [&str; 10] =
    ["ed", "ies", "ing", "ly", "able", "ation", "ful", "ity", "ment", "ness"];

static BASES: LazyLock<HashMap<&str, &str>> = LazyLock::new(|| {
    let groups = IRREGULAR.split(", ").filter_map(|group| group.split_once(' '));
    groups.flat_map(|(base, forms)| forms.split(' ').map(move |form| (form, base))).collect()
});

pub(crate) fn is_common(word: &str) -> bool {
    static WORDS: LazyLock<HashSet<&str>> = LazyLock::new(|| COMMON.split(' ').collect());
    WORDS.contains(word) || word.ends_with("n't")
}

pub(crate) fn is_nod(word: &str) -> bool {
    static WORDS: LazyLock<HashSet<&str>> = LazyLock::new(|| NODS.split(' ').collect());
    WORDS.contains(word)
}

pub(crate) fn opens_a_question(word: &str) -> bool {
    QUESTION_WORDS.split(' ').any(|known| known == word)
}

/// Common words stay whole, or `use` would be found in every `us`.
pub(crate) fn stem(word: &str) -> String {
    if is_common(word) || !word.bytes().all(|byte| byte.is_ascii_lowercase()) {
        return word.to_owned();
    }
    Stemmer::create(Algorithm::English).stem(BASES.get(word).unwrap_or(&word)).into_owned()
}

/// The stems of words that start like this one, where the stem itself does not: `runni` gives `run`.
pub(crate) fn stems_ahead(start: &str) -> impl Iterator<Item = String> {
    let regular = ENDINGS.iter().flat_map(move |ending| {
        let halves = (1..ending.len()).map(|at| ending.split_at(at));
        halves
            .filter(move |(typed, _)| start.ends_with(typed))
            .map(move |(_, rest)| format!("{start}{rest}"))
    });
    let irregular = BASES.keys().filter(move |form| form.starts_with(start));
    let words = regular.chain(irregular.map(|form| (*form).to_owned()));
    words.map(|word| stem(&word)).filter(move |stem| !stem.starts_with(start))
}
