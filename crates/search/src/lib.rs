//! Finds texts by their words, in any script. It does no I/O.

mod english;
mod words;

use words::Reader;

/// The places of the texts that have a word of the query, best first by BM25.
pub fn rank<'a>(query: &str, texts: impl IntoIterator<Item = &'a str>) -> Vec<usize> {
    let mut reader = Reader::default();
    let mut terms = Vec::new();
    reader.read(query, |term| terms.push(term.to_owned()));
    if terms.iter().any(|term| !english::is_common(term)) {
        terms.retain(|term| !english::is_common(term));
    }
    terms.sort();
    terms.dedup();

    let (mut matches, mut count, mut total) = (Vec::new(), 0.0, 0.0);
    let mut spread = vec![0.0_f32; terms.len()];
    for (place, text) in texts.into_iter().enumerate() {
        let (mut times, mut length) = (vec![0.0_f32; terms.len()], 0.0_f32);
        reader.read(text, |term| {
            length += 1.0;
            if let Ok(at) = terms.binary_search_by(|known| known.as_str().cmp(term)) {
                spread[at] += f32::from(times[at] == 0.0);
                times[at] += 1.0;
            }
        });
        (count, total) = (count + 1.0, total + length);
        if times.iter().any(|times| *times > 0.0) {
            matches.push((place, times, length));
        }
    }
    let scored = matches.into_iter().map(|(place, times, length)| {
        let damping = 1.2 * (0.5 + 0.5 * length * count / total);
        let worth = |(times, spread): (&f32, &f32)| {
            ((count + 1.0) / (spread + 0.5)).ln() * times / (times + damping)
        };
        (place, times.iter().zip(&spread).map(worth).sum::<f32>())
    });
    let mut scored: Vec<_> = scored.collect();
    scored.sort_by(|a, b| b.1.total_cmp(&a.1));
    scored.into_iter().map(|(place, _)| place).collect()
}

#[cfg(test)]
mod tests {
    use super::rank;

    #[test]
    fn texts_are_found_in_any_case_form_and_script() {
        let texts = ["list_routines", "pdf-forms", "ÉCOLE Привет", "明天开会", "She is running"];
        for (query, found) in
            [("routine", 0), ("PDF", 1), ("ecole", 2), ("开会", 3), ("会", 3), ("who runs?", 4)]
        {
            assert_eq!(rank(query, texts), [found], "{query}");
        }
        assert!(rank("walrus", texts).is_empty());
    }
}
