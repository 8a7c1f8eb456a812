use std::convert::Infallible;
use std::sync::Arc;

use antler_sandbox::FileErrorKind::*;
use antler_sandbox::{GrepQuery, Mount, TextEncoding, USER_DATA, WORKSPACE};
use futures::future::join_all;

use crate::{Fixture, workspace};

macro_rules! assert_fails {
    ($call:expr, $kind:pat) => {
        let error = $call.await.unwrap_err();
        assert!(matches!(error.kind, $kind), "{error}");
    };
}

fn utf8() -> TextEncoding {
    TextEncoding::default()
}

fn query(pattern: &str) -> GrepQuery {
    GrepQuery {
        pattern: pattern.into(),
        literal: false,
        case_sensitive: false,
        glob: None,
        encoding: utf8(),
        max_results: 10,
        context_lines: 0,
        is_document: |_| false,
    }
}

#[test]
fn thread_ids_cannot_be_paths() {
    let sandbox = Fixture::new().sandbox;
    for id in ["", ".", "..", "a/b", "a b", "é", &"a".repeat(129)] {
        assert!(sandbox.thread(id).is_err(), "{id:?}");
    }
}

#[tokio::test]
async fn reading_an_unused_thread_creates_nothing() {
    let fixture = Fixture::new();
    let files = &fixture.files;
    assert!(files.list(WORKSPACE, 9).await.unwrap().items.is_empty());
    assert_eq!(files.list(USER_DATA, 9).await.unwrap().items.len(), 3);
    assert!(files.grep(WORKSPACE, query("x")).await.unwrap().found.items.is_empty());
    assert!(files.uploads().await.unwrap().is_empty());
    assert_fails!(files.list(&workspace("missing"), 9), NotFound);
    assert_fails!(files.open(&workspace("missing")), NotFound);
    assert_fails!(files.open(WORKSPACE), IsFolder);
    files.copy_to(&fixture.sandbox.thread("two").unwrap()).await.unwrap();
    files.remove().await.unwrap();
    assert!(!fixture.host("home").exists());
}

#[tokio::test]
async fn paths_stay_inside_the_mounts() {
    let fixture = Fixture::new();
    let files = &fixture.files;
    let canary = fixture.host("config.yaml");
    fixture
        .set_up(&format!(
            "ln -s {} absolute; ln -s ../../../../.. up; ln -s loop loop",
            canary.display()
        ))
        .await;
    for path in ["absolute", "up/config.yaml", "../../../../../config.yaml"].map(workspace) {
        assert_fails!(files.open(&path), Outside);
        assert_fails!(files.write(&path, "spoiled"), Outside);
        assert_fails!(files.append(&path, "spoiled".into(), utf8()), Outside);
    }
    for path in ["/mnt/user-data-x/a", "/mnt", canary.to_str().unwrap()] {
        assert_fails!(files.open(path), NotMounted);
    }
    assert_fails!(files.open("../../../config.yaml"), Outside);
    for path in ["loop", "a\0b", &"n".repeat(256)].map(workspace) {
        assert_fails!(files.write(&path, ""), BadPath(_));
    }
    assert!(
        files
            .grep(WORKSPACE, query("canary"))
            .await
            .unwrap()
            .found
            .items
            .is_empty()
    );
    assert_eq!(fixture.text("/mnt/skills/SKILL.md").await, "fold");
    assert_fails!(files.write("/mnt/skills/SKILL.md", ""), ReadOnly);
}

#[tokio::test]
async fn a_mount_is_usable_unless_it_holds_the_data_folder() {
    let fixture = Fixture::new();
    let mount = |host, at: &str| Mount {
        host_path: fixture.host(host),
        container_path: at.into(),
        read_only: false,
    };
    let files = fixture
        .sandbox
        .clone()
        .with_mounts(Arc::new([mount("skills", "/data"), mount("", "/all")]))
        .thread("one")
        .unwrap();
    files.write("/data/new.txt", "new").await.unwrap();
    assert!(fixture.host("skills/new.txt").exists());
    assert_fails!(files.open("/all/config.yaml"), BadPath(_));
}

#[tokio::test]
async fn a_write_follows_links_within_the_mounts_and_keeps_the_mode() {
    let fixture = Fixture::new();
    fixture
        .set_up("touch ../outputs/run; chmod 750 ../outputs/run; ln -s /mnt/user-data/outputs/run link")
        .await;
    fixture.files.write(&workspace("link"), "new").await.unwrap();
    assert_eq!(fixture.text("/mnt/user-data/outputs/run").await, "new");
    fixture
        .set_up("[ -L link ] && [ $(stat -c %a ../outputs/run) = 750 ] && [ $(ls -A ../outputs) = run ]")
        .await;
}

#[tokio::test]
async fn pipes_and_huge_files_are_refused_at_once() {
    let fixture = Fixture::new();
    let files = &fixture.files;
    let pipe = workspace("pipe");
    let huge = workspace("huge");
    fixture.set_up("mkfifo pipe; truncate -s 8G huge").await;
    assert_fails!(files.read_lines(&pipe, 1..=9, 99, utf8()), Special);
    assert_fails!(files.append(&pipe, "x".into(), utf8()), Special);
    assert_fails!(files.list(&pipe, 9), NotFolder);
    assert_fails!(files.read_lines(&huge, 2..=9, 99, utf8()), Binary);
    assert_fails!(files.read_bytes(&huge, 99), TooLarge { .. });
    assert_fails!(
        files.edit(&huge, utf8(), |text| Ok::<_, Infallible>(text.into())),
        TooLarge { .. }
    );
    assert!(files.grep(WORKSPACE, query(".")).await.unwrap().found.items.is_empty());
}

#[tokio::test]
async fn parallel_edits_are_all_applied() {
    let fixture = Fixture::new();
    let path = workspace("a/b/count");
    fixture.files.write(&path, "").await.unwrap();
    let edits = (0..20).map(|_| {
        fixture
            .files
            .edit(&path, utf8(), |text| Ok::<_, Infallible>(format!("{text}x")))
    });
    assert!(join_all(edits).await.iter().all(Result::is_ok));
    assert_eq!(fixture.text(&path).await, "x".repeat(20));
}

#[tokio::test]
async fn searches_are_sorted_and_capped_and_skip_ignored_files() {
    let fixture = Fixture::new();
    let files = &fixture.files;
    for name in ["a/b/c.py", "a/d.py", "a.py", "run.log", "node_modules/e.py"] {
        files
            .write(&workspace(name), "\u{feff}Badger\r\nmole\r\n")
            .await
            .unwrap();
    }
    assert_eq!(
        files.list(WORKSPACE, 9).await.unwrap().items,
        ["a.py", "a/", "a/b/", "a/d.py"].map(workspace)
    );
    for (pattern, limit, expected, truncated) in [
        ("*.py", 3, &["a.py", "a/b/c.py", "a/d.py"][..], false),
        ("**/*.py", 1, &["a.py"], true),
        ("a/*", 9, &["a/d.py"], false),
        ("/mnt/user-data/workspace/*.{py,rs}", 9, &["a.py"], false),
    ] {
        let found = files.glob(WORKSPACE, pattern, false, limit).await.unwrap();
        assert_eq!(
            (found.items, found.truncated),
            (expected.iter().map(|name| workspace(name)).collect(), truncated)
        );
    }
    assert_eq!(
        files
            .grep(WORKSPACE, query("^badger$"))
            .await
            .unwrap()
            .found
            .items
            .len(),
        3
    );
    assert_eq!(
        files
            .grep(&workspace("run.log"), query("mole"))
            .await
            .unwrap()
            .found
            .items[0]
            .line,
        2
    );
    assert!(files.grep(WORKSPACE, query("(")).await.is_err());
}

#[tokio::test]
async fn a_copy_is_complete_and_independent() {
    let mut fixture = Fixture::new();
    fixture
        .set_up("mkdir a; echo hi > a/run; chmod +x a/run; ln -s /mnt/user-data/workspace/a link; mkfifo pipe")
        .await;
    let copy = fixture.sandbox.thread("two").unwrap();
    fixture.files.copy_to(&copy).await.unwrap();
    std::mem::replace(&mut fixture.files, copy).remove().await.unwrap();
    assert_eq!(fixture.text(&workspace("link/run")).await, "hi\n");
    fixture.set_up("[ -x a/run ] && [ ! -e pipe ]").await;
}

#[tokio::test]
async fn removal_handles_unreadable_and_deep_folders_and_follows_no_link() {
    let fixture = Fixture::new();
    let deep = "d/".repeat(1500);
    fixture
        .set_up(&format!(
            "mkdir -p a/b {deep}; touch a/b/c; ln -s $SKILLS_DIR a/out; chmod 0 a/b; chmod 500 a"
        ))
        .await;
    fixture.files.remove().await.unwrap();
    assert!(!fixture.host("home/threads/one").exists());
    assert!(fixture.host("skills/SKILL.md").exists());
}
