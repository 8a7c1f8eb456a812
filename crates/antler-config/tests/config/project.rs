use std::path::Path;
use std::time::Duration;

use antler_config::{Project, TtlStrategy};

use crate::{Folder, as_windows_saves};

#[test]
fn our_own_file_says_what_the_defaults_do() {
    let folder = Folder::new();
    let defaults = Project::load(None, folder.env(&[])).unwrap();
    assert_eq!(defaults.graphs["lead_agent"], "make_lead_agent");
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
    folder.write("langgraph.json", &as_windows_saves(json));
    let project = Project::load(None, folder.env(&[("A", "process")])).unwrap();
    assert_eq!(project.graphs.values().collect::<Vec<_>>(), ["graph", "make_lead_agent"]);
    assert_eq!((project.env.get("A"), project.env.get("B")), (Some("process"), Some("file")));
    assert_eq!(project.cors.unwrap().allow_origins, ["http://ui.test"]);
    assert_eq!(project.store_index.unwrap().fields, ["$"]);
    assert_eq!(project.store_ttl.unwrap().default_ttl, Some(Duration::from_secs(30)));
    assert_eq!(project.thread_ttl.unwrap().strategy, TtlStrategy::KeepLatest);
}

#[test]
fn mistakes_are_located() {
    for (name, text, expected) in [
        ("langgraph.json", "{\n\t\"auth\": {\n\t\t\"path\": \"a.py:auth\"}}", ":3: auth.path: Antler cannot run"),
        (
            "langgraph.json",
            r#"{"auth": {"path": "a.py:auth"}}"#,
            ":1: auth.path: Antler cannot run this Python code; remove `auth` here, and give keys",
        ),
        ("langgraph.json", "{\n\"graphs\": {\"a\": \"agent.py\"}}", ":2: graphs.a: expected module:function"),
        ("langgraph.json", "{\n\"env\": \".env\",\n}", ":3: trailing comma"),
        (".env", "A=1\n\nsk-pasted", ":3: expected NAME=value"),
        (".env", "A=1\nB='open\nC=2", ":2: B: the quotes must enclose the value"),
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
        for text in [as_windows_saves(&text), text.replace('\n', "\r"), text] {
            let folder = Folder::new();
            folder.write("langgraph.json", r#"{"env": "../.env"}"#);
            folder.write("../.env", &text);
            assert_eq!(Project::load(None, folder.env(&[("SET", "y")])).unwrap().env.get("A"), expected, "{text:?}");
        }
    }
}
