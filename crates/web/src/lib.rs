//! The web app, built by `build.rs` and embedded in the program.

#[derive(Clone, Copy)]
pub struct Asset {
    pub media_type: &'static str,
    pub bytes: &'static [u8],
    /// The same bytes compressed, unless that would gain nothing.
    pub gzip: Option<&'static [u8]>,
}

static ASSETS: &[(&str, Asset)] = include!(concat!(env!("OUT_DIR"), "/assets.rs"));

/// The file at a path such as `/index.html`.
pub fn asset(path: &str) -> Option<Asset> {
    ASSETS.iter().find(|(name, _)| *name == path).map(|(_, asset)| *asset)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_file_that_the_page_and_the_manifest_name_is_embedded() {
        for naming in ["/index.html", "/manifest.webmanifest"] {
            let text = str::from_utf8(asset(naming).unwrap().bytes).unwrap();
            let paths: Vec<_> =
                text.split('"').filter(|it| it.starts_with('/') && it.contains('.')).collect();
            assert!(!paths.is_empty(), "{naming} names nothing");
            for path in paths {
                assert!(asset(path).is_some(), "{naming} names {path}");
            }
        }
    }

    #[test]
    fn text_comes_compressed_too() {
        for (path, asset) in ASSETS.iter().filter(|(_, it)| it.media_type.starts_with("text/")) {
            assert!(asset.gzip.is_some_and(|gzip| gzip.starts_with(b"\x1f\x8b")), "{path}");
        }
    }
}
