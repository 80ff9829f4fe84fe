//! Markdown that starts with YAML between two lines of `---`.
//!
//! Much of what people write there is not quite YAML, such as `description: Use for: invoices`. So
//! where the whole cannot be read, each key is read by itself, and at worst as plain text.

use serde_json::Value;

pub struct FrontMatter<'a> {
    /// Null if it is not valid YAML.
    whole: Value,
    entries: Vec<Entry<'a>>,
    pub body: &'a str,
}

/// A line that starts with a key, and the lines up to the next such.
struct Entry<'a> {
    key: &'a str,
    line_number: usize,
    text: String,
}

/// Without a byte-order mark, and with `\n` between lines.
pub fn plain_lines(text: &str) -> String {
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n")
}

impl<'a> FrontMatter<'a> {
    /// `text` has [`plain_lines`].
    pub fn read(text: &'a str) -> Result<Self, String> {
        let mut lines = (1..).zip(text.split_inclusive('\n'));
        let first = lines.find(|(_, line)| !line.trim().is_empty());
        if first.is_none_or(|(_, line)| line.trim() != "---") {
            return Err("It has no front matter. Start it with four lines: `---`, `name: …`, \
                        `description: …` and `---`."
                .to_owned());
        }
        let mut entries = vec![Entry { key: "", line_number: 0, text: String::new() }];
        while let Some((line_number, line)) = lines.next() {
            if matches!(line.trim_end(), "---" | "...") {
                let whole = yaml(&entries.iter().map(|entry| &*entry.text).collect::<String>());
                let rest: usize = lines.map(|(_, line)| line.len()).sum();
                return Ok(Self { whole, entries, body: text.split_at(text.len() - rest).1 });
            }
            match (key_of(line), entries.last_mut()) {
                (None, Some(entry)) => entry.text.push_str(line),
                (key, _) => entries.push(Entry {
                    key: key.unwrap_or_default(),
                    line_number,
                    text: line.to_owned(),
                }),
            }
        }
        Err("Its front matter never ends. Put a line of `---` after the last key.".to_owned())
    }

    /// On one line. None if it is missing or empty.
    pub fn text(&self, key: &str) -> Result<Option<String>, String> {
        let text = match self.value(key)? {
            Value::Null => String::new(),
            Value::String(text) => self
                .entry(key)?
                .filter(|it| it.is_cut_by_yaml())
                .map_or(text, |it| it.as_written().to_owned()),
            // Words in brackets are a list to YAML, and an indented line with a colon is a table.
            other => self.entry(key)?.map_or(other.to_string(), |it| it.as_written().to_owned()),
        };
        Ok(Some(text.split_whitespace().collect::<Vec<_>>().join(" ")).filter(|it| !it.is_empty()))
    }

    pub fn flag(&self, key: &str) -> Result<bool, String> {
        let text = match self.value(key)? {
            Value::Bool(flag) => return Ok(flag),
            _ => self.text(key)?.unwrap_or_default().to_lowercase(),
        };
        match &*text {
            "true" | "yes" | "on" | "1" => Ok(true),
            "false" | "no" | "off" | "0" | "" => Ok(false),
            _ => Err(format!("`{key}` is `{text:.40}`. Write `true` or `false`.")),
        }
    }

    /// From a list, or from words with commas or spaces between them.
    pub fn words(&self, key: &str) -> Result<Option<Vec<String>>, String> {
        let text = match self.value(key)? {
            Value::Array(items) => {
                let word = |item: &Value| item.as_str().map_or(item.to_string(), str::to_owned);
                Some(items.iter().map(word).collect::<Vec<_>>().join(" "))
            }
            _ => self.text(key)?,
        };
        let words = |text: String| {
            text.split([',', ' ']).filter(|word| !word.is_empty()).map(str::to_owned).collect()
        };
        Ok(text.map(words))
    }

    /// The lines of every key but these, as they were written.
    pub fn lines_without(&self, keys: &[&str]) -> String {
        let is_kept = |entry: &&Entry| !keys.iter().any(|key| same_key(key, entry.key));
        self.entries
            .iter()
            .filter(|it| !it.key.is_empty())
            .filter(is_kept)
            .map(|it| &*it.text)
            .collect()
    }

    fn value(&self, key: &str) -> Result<Value, String> {
        let within = |table: &Value| {
            let found = table.as_object()?.iter().find(|(name, _)| same_key(key, name));
            found.map(|(_, value)| value.clone())
        };
        let (entry, value) = (self.entry(key)?, within(&self.whole));
        let Some(entry) = entry.filter(|_| value.is_none()) else {
            return Ok(value.unwrap_or_default());
        };
        within(&yaml(&entry.text)).map_or_else(|| entry.as_plain_text().map(Value::from), Ok)
    }

    fn entry(&self, key: &str) -> Result<Option<&Entry<'a>>, String> {
        let mut found = self.entries.iter().filter(|entry| same_key(key, entry.key));
        match (found.next(), found.next()) {
            (Some(first), Some(second)) => Err(format!(
                "`{key}` is on line {} and on line {}. Keep one.",
                first.line_number, second.line_number
            )),
            (first, _) => Ok(first),
        }
    }
}

impl Entry<'_> {
    fn as_written(&self) -> &str {
        self.text.split_once(':').map_or("", |(_, value)| value.trim())
    }

    /// In `to the #general channel` YAML sees a comment, and in `!important` a tag.
    fn is_cut_by_yaml(&self) -> bool {
        let text = self.as_written();
        let has_hashtag =
            text.split(" #").skip(1).any(|rest| rest.starts_with(char::is_alphanumeric));
        let is_plain = !text.starts_with(['"', '\'', '>', '|', '&', '*', '!']);
        is_plain && has_hashtag || text.starts_with('!') && !text.starts_with("!!")
    }

    fn as_plain_text(&self) -> Result<&str, String> {
        let text = self.as_written();
        for (open, close) in [('"', '"'), ('\'', '\''), ('[', ']'), ('{', '}')] {
            if text.strip_prefix(open).is_some_and(|rest| !rest.contains(close)) {
                let Self { key, line_number, .. } = self;
                return Err(format!(
                    "`{key}`, on line {line_number}, opens a {open} and never closes it."
                ));
            }
        }
        Ok(match text.split_once('\n') {
            Some((first, rest))
                if matches!(first.trim_end().trim_end_matches(['-', '+']), ">" | "|") =>
            {
                rest
            }
            _ => text,
        })
    }
}

fn key_of(line: &str) -> Option<&str> {
    let key = line
        .split_once(':')
        .filter(|(_, rest)| !rest.starts_with("//"))?
        .0
        .trim_end()
        .trim_matches(['"', '\'']);
    let is_word = key.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
    (is_word && key.starts_with(|c: char| c.is_ascii_alphabetic())).then_some(key)
}

fn same_key(key: &str, written: &str) -> bool {
    key.eq_ignore_ascii_case(&written.replace('_', "-"))
}

fn yaml(text: &str) -> Value {
    let options = serde_saphyr::options! { strict_booleans: true, with_snippet: false };
    serde_saphyr::from_str_with_options(text, options).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn description(lines: &str) -> Result<Option<String>, String> {
        FrontMatter::read(&format!("---\n{lines}\n---\nBody"))?.text("description")
    }

    #[test]
    fn a_value_is_read_as_its_writer_meant_it() {
        for lines in [
            "description: Use for: invoices",
            "description: \"Use for: invoices\" # quoted",
            "description: 'Use for: invoices'\nargument-hint: [file] [year]",
            "description:Use for: invoices",
            "Description : Use for: invoices  ",
            "description: >-\n  Use for:\n  invoices\nmetadata:\n  description: other",
            "description: |\n  Use for:\n\n  invoices",
            "description: >\n\tUse for: invoices",
            "description:\n  Use for: invoices",
            "description: Use for:\n  invoices\nother: {",
            "  description: \"Use for: invoices\"\n  name: a",
            "about: &words \"Use for: invoices\"\ndescription: *words",
        ] {
            assert_eq!(description(lines).unwrap().unwrap(), "Use for: invoices", "{lines}");
        }
        for text in ["[Beta] Files", "[draft]", "007", "1.10", "No", "@team's", "\"Big\" files"] {
            assert_eq!(description(&format!("description: {text}")).unwrap().unwrap(), text);
        }
        for text in
            ["Posts to #general, fixes #12", "!important do it", "See\nhttps://example.com/a too"]
        {
            assert_eq!(
                description(&format!("description: {text}")).unwrap().unwrap(),
                text.replace('\n', " ")
            );
        }
        assert_eq!(description("description:\nname: a"), Ok(None));
    }

    #[test]
    fn what_cannot_be_read_is_named_with_its_line() {
        assert!(description("a: b\ndescription: \"Open").unwrap_err().contains("on line 3, opens"));
        assert!(description("description: a\ndescription: b").unwrap_err().contains("on line 3"));
        for (text, why) in [("", "no front"), ("# Title", "no front"), ("---\na: b", "never ends")]
        {
            assert!(FrontMatter::read(text).err().unwrap().contains(why));
        }
    }

    #[test]
    fn lists_and_flags_take_their_usual_forms() {
        for lines in ["tools: a, b", "tools: [a, b]", "tools:\n- a\n- b", "tools: a b\nx: y: z"] {
            let text = format!("\n--- \n{lines}\nis_on: Yes\n---\nBody\n---\n");
            let front = FrontMatter::read(&text).unwrap();
            assert_eq!(front.words("tools").unwrap().unwrap(), ["a", "b"]);
            assert_eq!((front.flag("is-on"), front.flag("other")), (Ok(true), Ok(false)));
            assert!(front.flag("tools").is_err());
            assert_eq!(front.body, "Body\n---\n");
        }
    }

    #[test]
    fn no_mix_of_yaml_panics() {
        let pieces = [
            "description",
            "name",
            ":",
            ": ",
            "\n",
            "  ",
            "\t",
            "- ",
            "---",
            "\"",
            "'",
            "[",
            "]",
            "{",
            "}",
            "&a ",
            "*a",
            "|",
            ">",
            "#",
            "文",
            "\0",
            "!!",
            "? ",
            "<<",
        ];
        let mut random = fastrand::Rng::with_seed(6);
        for _ in 0..2000 {
            let lines: String = (0..12).map(|_| random.choice(pieces).unwrap()).collect();
            let read = description(&format!("description:{lines}"));
            assert!(read.ok().flatten().is_none_or(|text| !text.contains('\n')));
        }
    }
}
