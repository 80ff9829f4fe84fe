//! What search knows of English.

/// Words that say little of what a text is about.
const COMMON: &str = "a an and are as at be by did do for from has have how i in is it my of on or s \
    that the this to was were what when where which who whi with you";

pub(crate) fn is_common(term: &str) -> bool {
    COMMON.split(' ').any(|word| word == term)
}
