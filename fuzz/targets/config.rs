//! Any `config.yaml` loads, or gives an error.
#![no_main]

use antler_config::{AppConfig, Environment};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let env = Environment::from_pairs([("KEY", "secret"), ("NUMBER", "7"), ("BLANK", "")], "/nowhere");
    drop(AppConfig::from_yaml(text, env));
});

libfuzzer_sys::fuzz_mutator!(|text: &mut [u8], size: usize, max_size: usize, seed: u32| {
    antler_fuzz::mutate(text, size, max_size, seed)
});
