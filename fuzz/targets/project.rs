//! Any `langgraph.json` and `.env` load, or give an error. In the input, a line of `=====` separates the two files.
#![no_main]

use std::fs;

use antler_config::{Environment, Project};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let folder = tempfile::tempdir().unwrap();
    let (project, dotenv) = text.split_once("\n=====\n").unwrap_or(("", text));
    fs::write(folder.path().join("langgraph.json"), project).unwrap();
    fs::write(folder.path().join(".env"), dotenv).unwrap();
    drop(Project::load(None, Environment::empty(folder.path())));
});

libfuzzer_sys::fuzz_mutator!(|text: &mut [u8], size: usize, max_size: usize, seed: u32| {
    antler_fuzz::mutate(text, size, max_size, seed)
});
