//! JSON that borrows its text, so that a request copies the history once: into its body.

use base64::prelude::{BASE64_STANDARD, Engine};

#[derive(Clone)]
pub(crate) enum Json<'a> {
    /// Left out of the object or array that holds it.
    Absent,
    Text(&'a str),
    /// One string, made of paragraphs.
    Paragraphs(Vec<&'a str>),
    /// One string: a prefix, then bytes in base64.
    Base64(String, &'a [u8]),
    Number(u64),
    /// Valid JSON, sent byte for byte.
    Raw(&'a str),
    Array(Vec<Json<'a>>),
    /// Fields, then the fields of objects that are JSON already.
    Object(Vec<(&'static str, Json<'a>)>, Vec<&'a str>),
}

macro_rules! object {
    ($($key:literal: $value:expr),* $(,)?) => {
        $crate::wire::json::Json::Object(vec![$(($key, $value.into())),*], Vec::new())
    };
}
pub(crate) use object;

impl<'a> Json<'a> {
    /// Adds a field to an object.
    pub fn set(&mut self, key: &'static str, value: impl Into<Json<'a>>) {
        if let Self::Object(fields, _) = self {
            fields.push((key, value.into()));
        }
    }

    /// Adds to an object all the fields of `extra`, which is an object in JSON.
    pub fn with(mut self, extra: Option<&'a str>) -> Self {
        if let Self::Object(_, more) = &mut self {
            let fields = extra.and_then(|text| text.trim().strip_prefix('{')?.strip_suffix('}'));
            more.extend(fields.filter(|fields| !fields.trim().is_empty()));
        }
        self
    }

    /// An array, or nothing if it would be empty, which providers refuse.
    pub fn list(items: impl IntoIterator<Item = Self>) -> Self {
        let items: Vec<_> = items.into_iter().collect();
        if items.is_empty() { Self::Absent } else { Self::Array(items) }
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let mut out = Vec::with_capacity(8 << 10);
        self.write(&mut out);
        // The body is held for as long as the model takes to answer.
        out.shrink_to_fit();
        out
    }

    fn write(&self, out: &mut Vec<u8>) {
        match self {
            Self::Absent => {}
            Self::Text(text) => string(text, out),
            Self::Paragraphs(texts) => string(&texts.join("\n\n"), out),
            Self::Base64(prefix, bytes) => {
                string(prefix, out);
                out.pop();
                out.extend_from_slice(BASE64_STANDARD.encode(bytes).as_bytes());
                out.push(b'"');
            }
            Self::Number(number) => out.extend_from_slice(number.to_string().as_bytes()),
            Self::Raw(json) => out.extend_from_slice(json.as_bytes()),
            Self::Array(items) => {
                out.push(b'[');
                for item in items.iter().filter(|item| !matches!(item, Self::Absent)) {
                    item.write(out);
                    out.push(b',');
                }
                close(b']', out);
            }
            Self::Object(fields, more) => {
                out.push(b'{');
                for (key, value) in fields.iter().filter(|field| !matches!(field.1, Self::Absent)) {
                    string(key, out);
                    out.push(b':');
                    value.write(out);
                    out.push(b',');
                }
                for fields in more {
                    out.extend_from_slice(fields.as_bytes());
                    out.push(b',');
                }
                close(b'}', out);
            }
        }
    }
}

fn string(text: &str, out: &mut Vec<u8>) {
    // Writing a string to memory cannot fail.
    _ = serde_json::to_writer(out, text);
}

fn close(bracket: u8, out: &mut Vec<u8>) {
    out.pop_if(|last| *last == b',');
    out.push(bracket);
}

impl<'a> From<&'a str> for Json<'a> {
    fn from(text: &'a str) -> Self {
        Self::Text(text)
    }
}

impl<'a> From<&'a String> for Json<'a> {
    fn from(text: &'a String) -> Self {
        Self::Text(text)
    }
}

impl From<u64> for Json<'_> {
    fn from(number: u64) -> Self {
        Self::Number(number)
    }
}

impl From<bool> for Json<'_> {
    fn from(flag: bool) -> Self {
        Self::Raw(if flag { "true" } else { "false" })
    }
}

impl<'a> From<Vec<Json<'a>>> for Json<'a> {
    fn from(items: Vec<Json<'a>>) -> Self {
        Self::Array(items)
    }
}

impl<'a, T: Into<Json<'a>>> From<Option<T>> for Json<'a> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Absent, Into::into)
    }
}
