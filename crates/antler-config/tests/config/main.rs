//! Tests that load the configuration as a user would: from files in a folder and from environment variables.

#![cfg(test)]

mod app;
mod live;
mod mistakes;
mod project;

use std::fs;
use std::path::PathBuf;

use antler_config::{AppConfig, Environment};
use tempfile::TempDir;

const MODEL: &str = "models:\n  - name: a\n    use: langchain_openai:ChatOpenAI\n    model: m\n";

struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        // Configuration files are also looked for in the parent folder, so the parent must be temporary too.
        let folder = Self(TempDir::new().unwrap());
        fs::create_dir(folder.path("")).unwrap();
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join("backend").join(name)
    }

    fn write(&self, name: &str, text: &str) -> PathBuf {
        fs::write(self.path(name), text).unwrap();
        self.path(name)
    }

    fn env(&self, variables: &[(&str, &str)]) -> Environment {
        Environment::from_pairs(variables.iter().copied(), self.path(""))
    }
}

fn env(variables: &[(&str, &str)]) -> Environment {
    Environment::from_pairs(variables.iter().copied(), "/no/app")
}

fn parse(yaml: &str) -> AppConfig {
    AppConfig::from_yaml(yaml, env(&[])).unwrap()
}

fn with_bom_and_crlf(text: &str) -> String {
    format!("\u{feff}{}", text.replace('\n', "\r\n"))
}
