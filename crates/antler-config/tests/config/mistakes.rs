use std::path::Path;

use antler_config::{AppConfig, parse_yaml};
use serde::Deserialize;

use crate::{MODEL, env, parse, with_bom_and_crlf};

#[test]
fn a_mistake_names_the_file_the_line_and_the_key() {
    for (yaml, expected) in [
        (
            "\ntitle:\n  max_words: 21",
            "7: title.max_words: expected a whole number from 1 to 20",
        ),
        ("title: on", "5: title: expected keys with values"),
        ("title:\n  enabled: maybe", "6: title.enabled: expected true or false"),
        (
            "    api_key: $NOPE",
            "5: models[0].api_key: the variable NOPE is not set",
        ),
        (
            "    api_key: ${NOPE}",
            "5: models[0].api_key: write a variable as $NAME",
        ),
        (
            "    base_url: model.test:80",
            "5: models[0].base_url: expected an address",
        ),
        ("    timeout: -1", "5: models[0].timeout: expected a number of seconds"),
        (
            "  - name: b\n    uses: x",
            "5: models[1].use: this key is required; is `uses` misspelt?",
        ),
        (
            "  - {name: a, use: x, model: m}",
            "5: models[1].name: an earlier model is also named `a`",
        ),
        (
            "summarization:\n  trigger:\n    - type: words",
            "7: summarization.trigger[0].type: expected messages",
        ),
        (
            "guardrails:\n  enabled: true",
            "6: guardrails.enabled: Antler cannot enforce",
        ),
        (
            "authorization: {enabled: yes}",
            "5: authorization.enabled: Antler cannot enforce",
        ),
        (
            "sandbox:\n  use: deerflow.community.e2b_sandbox:E2BSandboxProvider",
            "6: sandbox.use: Antler cannot run",
        ),
        (
            "sandbox:\n  use: src.community.aio_sandbox:AioSandboxProvider\n  provisioner_url: http://provisioner:8002",
            "7: sandbox.provisioner_url: Antler cannot use a remote provisioner",
        ),
        (
            "sandbox:\n  allowed_hosts: [https://pypi.org]",
            "6: sandbox.allowed_hosts: `https://pypi.org` is not a name",
        ),
        (
            "database:\n  backend: postgres",
            "5: database.postgres_url: expected a URI",
        ),
    ] {
        let yaml = format!("{MODEL}{yaml}\n");
        for text in [with_bom_and_crlf(&yaml), yaml] {
            let error = AppConfig::from_yaml(&text, env(&[])).unwrap_err().to_string();
            assert!(error.starts_with(&format!("/no/app/config.yaml:{expected}")), "{error}");
        }
    }
}

#[test]
fn a_syntax_error_does_not_reveal_a_nearby_api_key() {
    let error = AppConfig::from_yaml(&format!("{MODEL}    api_key: hunter2\n   x: [\n"), env(&[])).unwrap_err();
    assert_eq!(error.line, Some(6));
    assert!(!error.to_string().contains("hunter2"), "{error}");
}

#[test]
fn a_bad_variable_is_named() {
    for name in [
        "DATABASE_URI",
        "DEER_FLOW_CONFIG_PATH",
        "DEER_FLOW_EXTENSIONS_CONFIG_PATH",
        "OPENAI_BASE_URL",
    ] {
        assert_eq!(
            AppConfig::load(env(&[(name, "nothing")])).unwrap_err().key.as_deref(),
            Some(name)
        );
    }
}

#[test]
fn likely_mistakes_produce_warnings() {
    for (yaml, expected) in [
        (
            "    baseurl: x",
            "5: models[0].baseurl: unknown key; did you mean `base_url`?",
        ),
        (
            "    temprature: 1",
            "5: models[0].temprature: unknown key; did you mean `temperature`?",
        ),
        ("    model: again", "a key is written twice"),
        (
            "summarisation: {}",
            "5: summarisation: unknown key; did you mean `summarization`?",
        ),
        ("title: {model_name: b}", "5: title.model_name: no model is named `b`"),
        (
            "tools: [{name: t, group: g, use: 'src.community.tavily.tools:web_fetch_tool'}]",
            "5: tools[0].use: this tool has no key",
        ),
        (
            "extensions: {middlewares: [3]}",
            "5: extensions: each of `middlewares` must be",
        ),
    ] {
        let warnings = parse(&format!("{MODEL}{yaml}")).warnings;
        assert!(
            matches!(&warnings[..], [warning] if warning.contains(expected)),
            "{warnings:?}"
        );
    }
    assert_eq!(
        parse("config_version: 34\nchannels: {slack: {}}\nguardrails: {enabled: false}").warnings,
        [""; 0]
    );
}

#[test]
fn other_yaml_files_get_the_same_errors() {
    #[derive(Debug, PartialEq, Deserialize)]
    struct Agent {
        name: Option<String>,
        limits: Option<Vec<u8>>,
    }
    let parse = |text| parse_yaml::<Agent>(text, Path::new("agent.yaml"));
    assert_eq!(
        parse("# nothing\n"),
        Ok(Agent {
            name: None,
            limits: None
        })
    );
    assert_eq!(
        parse("\u{feff}name: a\r\n"),
        Ok(Agent {
            name: Some("a".into()),
            limits: None
        })
    );
    let error = parse("name: a\nlimits:\n  - many").unwrap_err().to_string();
    assert!(error.starts_with("agent.yaml:3: limits[0]: "), "{error}");
}
