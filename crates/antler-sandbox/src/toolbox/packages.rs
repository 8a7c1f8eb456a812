//! Lists the packages in a Python environment, from the `.dist-info` folders that pip leaves.

use std::collections::BTreeSet;
use std::io;
use std::path::Path;

#[derive(Debug, Default)]
pub struct Packages {
    all: BTreeSet<String>,
    requested: BTreeSet<String>,
}

impl Packages {
    pub(super) fn read(environment: &Path) -> io::Result<Self> {
        let mut packages = Self::default();
        for python_folder in environment.join("lib").read_dir()? {
            for entry in python_folder?.path().join("site-packages").read_dir()? {
                let entry = entry?;
                let folder_name = entry.file_name();
                let name_and_version = folder_name.to_str().and_then(|name| name.strip_suffix(".dist-info"));
                let Some((name, _version)) = name_and_version.and_then(|text| text.split_once('-')) else {
                    continue;
                };
                let name = normalize(name);
                // pip and setuptools are marked as requested only because `venv` installs them.
                if entry.path().join("REQUESTED").exists() && !matches!(name.as_str(), "pip" | "setuptools") {
                    packages.requested.insert(name.clone());
                }
                packages.all.insert(name);
            }
        }
        Ok(packages)
    }

    /// Whether a package is installed. `name` is the name that `pip install` takes, such as `python-docx`.
    pub fn contains(&self, name: &str) -> bool {
        self.all.contains(&normalize(name))
    }

    /// The packages that were asked for by name, in alphabetical order. Their dependencies are left out.
    pub fn requested(&self) -> Vec<&str> {
        self.requested.iter().map(String::as_str).collect()
    }
}

/// In a package's name, case does not matter, and `-`, `_` and `.` are the same.
fn normalize(name: &str) -> String {
    name.to_lowercase().replace(['_', '.'], "-")
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn packages_are_found_by_any_spelling_and_only_requested_ones_are_listed() {
        let environment = tempfile::tempdir().unwrap();
        let site = environment.path().join("lib/python3.11/site-packages");
        for (folder, is_requested) in [
            ("python_docx-1.2.0.dist-info", true),
            ("PyYAML-6.0.dist-info", true),
            ("pip-23.0.dist-info", true),
            ("lxml-6.0.dist-info", false),
            ("docx", false),
        ] {
            fs::create_dir_all(site.join(folder)).unwrap();
            if is_requested {
                fs::write(site.join(folder).join("REQUESTED"), "").unwrap();
            }
        }
        let packages = Packages::read(environment.path()).unwrap();
        assert_eq!(packages.requested(), ["python-docx", "pyyaml"]);
        assert!(packages.contains("Python_Docx") && packages.contains("lxml"));
        assert!(!packages.contains("docx"));
    }
}
