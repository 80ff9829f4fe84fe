//! The host's folders that the operator shares.

use std::path::PathBuf;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mount {
    pub host: PathBuf,
    pub writable: bool,
}

impl Mount {
    /// The real place, with no links in its path.
    pub(crate) fn find(&self) -> Result<PathBuf, String> {
        self.host
            .canonicalize()
            .map_err(|error| self.refuse(&format!("cannot be opened ({error})")))
    }

    pub(crate) fn refuse(&self, why: &str) -> String {
        format!(
            "The shared folder {} {why}. Change `mounts` under `[computer]` in wakeful.toml.",
            self.host.display()
        )
    }
}

/// Each shows at `/mnt/NAME`, or at `/mnt/NAME-2` if an earlier one has that name.
pub fn places(mounts: &[Mount]) -> Vec<(String, Mount)> {
    let mut places: Vec<(String, Mount)> = Vec::new();
    for mount in mounts {
        let name = mount.host.file_name().map_or("host".into(), |name| name.to_string_lossy());
        let mut place = format!("/mnt/{name}");
        let mut number = 1;
        while places.iter().any(|(taken, _)| *taken == place) {
            number += 1;
            place = format!("/mnt/{name}-{number}");
        }
        places.push((place, mount.clone()));
    }
    places
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn folders_with_one_name_get_places_of_their_own() {
        let mounts =
            ["/a/Docs", "/b/Docs/", "/"].map(|it| Mount { host: it.into(), writable: false });
        let places: Vec<_> = places(&mounts).into_iter().map(|(place, _)| place).collect();
        assert_eq!(places, ["/mnt/Docs", "/mnt/Docs-2", "/mnt/host"]);
    }
}
