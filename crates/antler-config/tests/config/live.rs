use std::fs;
use std::sync::Arc;

use antler_config::{AppConfig, LiveConfig};

use crate::{Folder, MODEL};

#[test]
fn a_new_file_is_adopted_and_a_broken_edit_is_not() {
    let folder = Folder::new();
    let live = LiveConfig::new(AppConfig::load(folder.env(&[])).unwrap());
    let file = folder.write("config.yaml", MODEL);
    live.reload();
    let good = live.current();
    assert_eq!(good.models[0].name, "a");

    for text in [MODEL, "models: [", "", "guardrails: {enabled: true}"] {
        folder.write("config.yaml", text);
        live.reload();
        assert!(Arc::ptr_eq(&live.current(), &good), "{text:?}");
    }
    fs::remove_file(file).unwrap();
    live.reload();
    assert!(Arc::ptr_eq(&live.current(), &good));

    folder.write(
        "config.yaml",
        &format!("{MODEL}max_recursion_limit: 5\ndatabase: {{sqlite_dir: elsewhere}}"),
    );
    live.reload();
    assert_eq!(
        (live.current().max_recursion_limit, &live.current().database),
        (5, &good.database)
    );
}

#[test]
fn an_edit_that_keeps_the_size_and_mtime_is_detected() {
    let folder = Folder::new();
    let file = folder.write("config.yaml", "max_recursion_limit: 1");
    let modified = file.metadata().unwrap().modified().unwrap();
    let live = LiveConfig::new(AppConfig::load(folder.env(&[])).unwrap());
    live.reload();
    folder.write("config.yaml", "max_recursion_limit: 2");
    fs::File::options()
        .write(true)
        .open(file)
        .unwrap()
        .set_modified(modified)
        .unwrap();
    live.reload();
    assert_eq!(live.current().max_recursion_limit, 2);
}
