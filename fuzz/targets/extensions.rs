//! Any `extensions_config.json` can be read and edited, and saving what a client was shown changes nothing.
#![no_main]

use antler_config::{AppConfig, Environment, ExtensionsFile};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("extensions_config.json"), text).unwrap();
    let file = ExtensionsFile::new(&AppConfig::from_yaml("", Environment::empty(folder.path())).unwrap());

    let shown = file.current().masked_servers();
    if let Ok(saved) = file.replace_servers(shown.clone()) {
        assert_eq!(saved.masked_servers(), shown);
    }
    if let Ok(saved) = file.enable_skill("research", false) {
        assert!(!saved.skill_is_enabled("research"));
    }
});

libfuzzer_sys::fuzz_mutator!(|text: &mut [u8], size: usize, max_size: usize, seed: u32| {
    antler_fuzz::mutate(text, size, max_size, seed)
});
