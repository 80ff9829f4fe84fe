//! Limits and prices of well-known models, from the makers' pages and LiteLLM 1.114's price list.

use wakeful_turn::model::Price;

#[derive(Clone, Copy)]
pub(crate) struct Known {
    /// Where long prompts cost more, this is the size at which the higher price begins.
    pub context: u64,
    pub price: Price,
    /// Whether it is known to take an effort.
    pub thinks: bool,
    pub images: bool,
}

/// Name, thousands of tokens, whether it thinks, and the prices of input, output, reads and writes.
const MODELS: &[(&str, u64, bool, [f64; 4])] = &[
    ("claude-fable-5-2", 1000, true, [8.0, 40.0, 0.2, 10.0]),
    ("claude-opus-5-5", 1000, true, [4.0, 20.0, 0.2, 5.0]),
    ("claude-opus-5", 1000, true, [5.0, 25.0, 0.5, 6.25]),
    ("claude-sonnet-5-5", 1000, true, [2.0, 10.0, 0.1, 2.5]),
    ("claude-sonnet-5", 1000, true, [2.0, 10.0, 0.2, 2.5]),
    ("claude-sonnet-4-6", 1000, true, [3.0, 15.0, 0.3, 3.75]),
    ("claude-sonnet-4-5", 200, false, [3.0, 15.0, 0.3, 3.75]),
    ("claude-haiku-5-5", 100, true, [0.1, 0.5, 0.01, 0.125]),
    ("claude-haiku-4-5", 200, false, [1.0, 5.0, 0.1, 1.25]),
    ("gpt-6.2-astra", 272, true, [8.0, 40.0, 0.4, 10.0]),
    ("gpt-6.2-sol", 272, true, [2.0, 10.0, 0.1, 2.5]),
    ("gpt-6.1-terra", 272, true, [1.0, 5.0, 0.05, 1.25]),
    ("gpt-6-luna", 272, true, [0.1, 0.5, 0.01, 0.125]),
    ("gpt-5.6-sol", 272, true, [5.0, 30.0, 0.5, 6.25]),
    ("grok-4.7", 200, false, [2.0, 6.0, 0.5, 2.0]),
    ("gemini-3.8-flash", 1000, true, [0.75, 3.75, 0.075, 0.75]),
    ("deepseek-flash", 1000, false, [0.3, 1.2, 0.006, 0.3]),
    ("deepseek-v4-pro", 1000, false, [1.32, 3.96, 0.044, 1.32]),
];

const BLIND: &[&str] = &["deepseek-v4-pro"];

/// Also finds dated names, and OpenRouter's, such as `anthropic/claude-sonnet-5.5`.
pub(crate) fn look_up(model: &str) -> Option<Known> {
    let name = model.rsplit('/').next()?.replace('.', "-");
    let undated = match name.rsplit_once('-') {
        Some((start, date)) if date.len() == 8 && date.parse::<u32>().is_ok() => start,
        _ => &name,
    };
    let &(name, thousands, thinks, [input, output, cache_read, cache_write]) =
        MODELS.iter().find(|(name, ..)| name.replace('.', "-") == undated)?;
    Some(Known {
        context: thousands * 1000,
        price: Price { input, output, cache_read, cache_write },
        thinks,
        images: !BLIND.contains(&name),
    })
}
