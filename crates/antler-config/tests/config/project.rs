use std::path::Path;
use std::time::Duration;

use antler_config::{Project, TtlStrategy};

use crate::{Folder, with_bom_and_crlf};

#[test]
fn the_repositorys_langgraph_json_matches_the_defaults() {
    let folder = Folder::new();
    let defaults = Project::load(None, folder.env(&[])).unwrap();
    assert_eq!(defaults.graphs["lead_agent"].name(), "make_lead_agent");
    folder.write("langgraph.json", include_str!("../../../../langgraph.json"));
    assert_eq!(Project::load(None, folder.env(&[])).unwrap(), defaults);
    assert!(Project::load(Some(Path::new("missing.json")), folder.env(&[])).is_err());
}

#[test]
fn langgraphs_settings_are_read() {
    let folder = Folder::new();
    let json = r#"{
        "graphs": {"a": "./agent.py:graph", "b": {"path": "src.agents:make_lead_agent"}},
        "env": {"A": "file", "B": "file"},
        "http": {"cors": {"allow_origins": ["http://ui.test"], "max_age": 5}},
        "store": {"index": {"embed": "openai:e", "dims": 3, "fields": ["$"]}, "ttl": {"default_ttl": 0.5}},
        "checkpointer": {"path": "x.py:make", "ttl": {"strategy": "keep_latest"}}
    }"#;
    folder.write("langgraph.json", &with_bom_and_crlf(json));
    let project = Project::load(None, folder.env(&[("A", "process")])).unwrap();
    assert_eq!(
        project.graphs.values().map(|graph| graph.name()).collect::<Vec<_>>(),
        ["graph", "make_lead_agent"]
    );
    assert_eq!(
        (project.env.get("A"), project.env.get("B")),
        (Some("process"), Some("file"))
    );
    assert_eq!(project.cors.unwrap().allow_origins, ["http://ui.test"]);
    assert_eq!(project.store_index.unwrap().fields, ["$"]);
    assert_eq!(project.store_ttl.unwrap().default_ttl, Some(Duration::from_secs(30)));
    assert_eq!(project.thread_ttl.unwrap().strategy, TtlStrategy::KeepLatest);
}

#[test]
fn errors_name_the_file_and_line() {
    for (name, text, expected) in [
        (
            "langgraph.json",
            "{\n\t\"encryption\": {\n\t\t\"path\": \"a.py:auth\"}}",
            ":3: encryption.path: Antler cannot run",
        ),
        (
            "langgraph.json",
            "{\n\"graphs\": {\"a\": \"agent.py\"}}",
            ":2: graphs.a: expected module:function",
        ),
        ("langgraph.json", "{\n\"env\": \".env\",\n}", ":3: trailing comma"),
    ] {
        let folder = Folder::new();
        folder.write(name, text);
        let error = Project::load(None, folder.env(&[])).unwrap_err().to_string();
        assert!(error.contains(&format!("{name}{expected}")), "{error}");
    }
}

#[test]
fn dotenv_values_read_as_python_reads_them() {
    for (line, expected) in [
        ("A=b  # it's a comment", Some("b")),
        ("export A = two words ", Some("two words")),
        ("A=pa$word#1", Some("pa$word#1")),
        (r"A=C:\données", Some(r"C:\données")),
        (r#"A="a\n\"b\" # c" # d"#, Some("a\n\"b\" # c")),
        ("A='one\ntwo'", Some("one\ntwo")),
        ("B=x\nA=${B}/${SET}/${UNSET:-z}", Some("x/y/z")),
        ("A=1\nA=é", Some("é")),
        ("A=  # fill me in", None),
    ] {
        let text = format!("# keys\n{line}\n");
        for text in [with_bom_and_crlf(&text), text.replace('\n', "\r"), text] {
            let folder = Folder::new();
            folder.write("langgraph.json", r#"{"env": "../.env"}"#);
            folder.write("../.env", &text);
            assert_eq!(
                Project::load(None, folder.env(&[("SET", "y")])).unwrap().env.get("A"),
                expected,
                "{text:?}"
            );
        }
    }
}

#[test]
fn a_dotenv_line_that_python_skips_is_skipped_with_a_warning() {
    let folder = Folder::new();
    folder.write(".env", "A=1\nNOT_YET_SET # later\nsome words\nB='open\nexport\tC=2");
    let project = Project::load(None, folder.env(&[])).unwrap();
    assert_eq!(
        ["A", "NOT_YET_SET", "B", "C"].map(|name| project.env.get(name)),
        [Some("1"), None, None, Some("2")]
    );
    let [words, quotes] = &project.warnings[..] else {
        panic!("{:?}", project.warnings)
    };
    assert!(
        words.contains(".env:3: expected NAME=value") && quotes.contains(".env:4: the quotes"),
        "{words} {quotes}"
    );
}

#[test]
fn the_dotenv_in_the_projects_root_is_found_from_its_backend_folder() {
    let root = tempfile::tempdir().unwrap();
    let backend = root.path().join("backend");
    std::fs::create_dir(&backend).unwrap();
    std::fs::write(backend.join("langgraph.json"), r#"{"env": ".env"}"#).unwrap();
    let utf16 = "\u{feff}A=é\r\n".encode_utf16().flat_map(u16::to_le_bytes);
    std::fs::write(root.path().join(".env"), Vec::from_iter(utf16)).unwrap();
    let project = Project::load(None, antler_config::Environment::empty(backend)).unwrap();
    assert_eq!(project.env.get("A"), Some("é"));
}
