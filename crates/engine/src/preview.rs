//! Reads the text of a `send_to_user` call while its arguments are still arriving.

use serde::Deserialize;
use wakeful_turn::model::Fragment;

const TOOL: &str = "send_to_user";
/// A longer message is shown up to here, and whole once it is sent.
const MAX_BYTES: usize = 32 * 1024;

#[derive(Default)]
pub(crate) struct Preview {
    index: usize,
    json: String,
    /// How much of the JSON the latest preview covered.
    shown: usize,
}

impl Preview {
    /// Returns the text so far, if enough is new. Longer texts move in longer strides, because each
    /// preview carries all of the text.
    pub fn add(&mut self, fragment: Fragment<'_>) -> Option<String> {
        if fragment.tool != TOOL {
            return None;
        }
        if fragment.index != self.index {
            *self = Self { index: fragment.index, ..Self::default() };
        }
        if self.json.len() > MAX_BYTES {
            return None;
        }
        self.json.push_str(fragment.json);
        if self.json.len() - self.shown <= self.shown / 64 {
            return None;
        }
        let text = text_so_far(&self.json).filter(|text| !text.is_empty())?;
        self.shown = self.json.len();
        Some(text)
    }
}

/// None while the JSON stops inside an escape or another argument. The next fragment mends that.
fn text_so_far(json: &str) -> Option<String> {
    #[derive(Deserialize)]
    struct Arguments {
        text: String,
    }
    let parse = |end| serde_json::from_str::<Arguments>(&format!("{json}{end}")).ok();
    ["\"}", "}", ""].into_iter().find_map(parse).map(|arguments| arguments.text)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn previews(tool: &str, fragments: &[&str]) -> Vec<String> {
        let mut preview = Preview::default();
        fragments.iter().filter_map(|json| preview.add(Fragment { index: 0, tool, json })).collect()
    }

    #[test]
    fn text_grows_across_split_escapes() {
        let fragments =
            [r#"{"te"#, r#"xt": "a"#, r"\", r"n\ud83d", r#"\ude00", "end_turn": true}"#];
        assert_eq!(previews(TOOL, &fragments), ["a", "a\n😀"]);
    }

    #[test]
    fn other_tools_and_other_arguments_stay_private() {
        assert!(previews("write_file", &[r#"{"text": "secret"#]).is_empty());
        assert!(previews(TOOL, &[r#"{"files": ["secret"#, r#""], "reaction": "x"#]).is_empty());
    }
}
