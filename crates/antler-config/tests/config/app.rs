use std::path::Path;
use std::time::Duration;

use antler_config::{AppConfig, ContextSize, DatabaseConfig, ModelProfile, Provider, Secret, SummaryMode};
use serde_json::{Value, json};

use crate::{Folder, MODEL, env, parse, with_bom_and_crlf};

const EXAMPLE: &str = include_str!("../../../../config/config.example.yaml");

#[test]
fn without_configuration_the_demo_is_used_with_every_tool() {
    let config = AppConfig::load(env(&[("OPENAI_API_KEY", " ")])).unwrap();
    assert_eq!(
        (config.models[0].name.as_str(), &config.models[0].provider),
        ("demo", &Provider::Demo)
    );
    let tools: Vec<_> = config.tools.iter().filter_map(|tool| tool.sandbox_tool()).collect();
    assert_eq!(
        tools,
        ["ls", "read_file", "glob", "grep", "write_file", "str_replace", "bash"]
    );
    assert!(!config.memory.enabled && config.summarization.mode == SummaryMode::Never);
}

#[test]
fn variables_alone_configure_the_whole_agent() {
    let variables = [
        ("OPENAI_API_KEY", "k"),
        ("OPENAI_BASE_URL", "http://model.test/v1/"),
        ("OPENAI_MODEL", "qwen"),
    ];
    let config = AppConfig::load(env(&variables)).unwrap();
    let [model] = &config.models[..] else {
        panic!("{:?}", config.models)
    };
    assert_eq!(
        (model.model.as_str(), model.base_url.as_deref()),
        ("qwen", Some("http://model.test/v1"))
    );
    assert_eq!(model.api_key, Some(Secret::new("k")));
    assert!(config.memory.enabled && config.summarization.mode == SummaryMode::OnTrigger && config.title.enabled);
}

#[test]
fn each_vendors_key_adds_a_model() {
    let variables = [
        ("DEEPSEEK_API_KEY", "d"),
        ("ANTHROPIC_API_KEY", "a"),
        ("GOOGLE_BASE_URL", "http://model.test"),
    ];
    let models = AppConfig::load(env(&variables)).unwrap().models;
    let found: Vec<_> = models
        .into_iter()
        .map(|model| (model.provider, model.api_key.unwrap()))
        .collect();
    assert_eq!(
        found,
        [
            (Provider::Anthropic, Secret::new("a")),
            (Provider::DeepSeek, Secret::new("d"))
        ]
    );
}

#[test]
fn a_search_key_in_the_environment_chooses_the_vendor_unless_tools_are_listed() {
    use antler_config::SearchVendor::{Brave, DuckDuckGo, Tavily};
    use antler_config::WebTool::Search;

    let search = |yaml: &str, variables: &[(&str, &str)]| {
        let tools = AppConfig::from_yaml(yaml, env(variables)).unwrap().tools;
        let web = tools
            .into_iter()
            .find(|tool| tool.name == "web_search")
            .unwrap()
            .web
            .unwrap();
        (web.tool, web.api_key)
    };
    let both = [("TAVILY_API_KEY", "t"), ("BRAVE_SEARCH_API_KEY", "b")];
    assert_eq!(search("", &both), (Search(Tavily), Some(Secret::new("t"))));
    assert_eq!(search("", &both[1..]), (Search(Brave), Some(Secret::new("b"))));
    assert_eq!(search("", &[("TAVILY_API_KEY", " ")]), (Search(DuckDuckGo), None));
    let listed = "tools: [{name: web_search, group: web, use: 'community.ddg_search.tools:web_search_tool'}]";
    assert_eq!(search(listed, &both), (Search(DuckDuckGo), None));
}

#[test]
fn a_non_http_proxy_is_refused_without_echoing_its_url() {
    for proxy in ["socks5://me:hush@proxy:1080", "hush:3128"] {
        let yaml = format!("tools: [{{name: f, group: web, use: 'antler.web:web_fetch_tool', proxy: '{proxy}'}}]");
        let error = AppConfig::from_yaml(&yaml, env(&[])).unwrap_err().to_string();
        assert!(error.contains("tools[0].proxy") && !error.contains("hush"), "{error}");
    }
}

#[test]
fn vendor_variables_supply_keys_and_base_urls() {
    let variables = [
        ("GEMINI_API_KEY", "g"),
        ("GOOGLE_GEMINI_BASE_URL", "http://gemini.test"),
        ("AZURE_OPENAI_API_KEY", "z"),
        ("AZURE_OPENAI_ENDPOINT", "http://azure.test/"),
        ("ANTHROPIC_BASE_URL", "http://claude.test"),
    ];
    let implied = AppConfig::load(env(&variables)).unwrap().models;
    let found = Vec::from_iter(
        implied
            .iter()
            .map(|model| (model.api_key.clone().unwrap(), model.base_url.as_deref())),
    );
    assert_eq!(
        found,
        [
            (Secret::new("g"), Some("http://gemini.test")),
            (Secret::new("z"), Some("http://azure.test"))
        ]
    );

    let yaml = "models: [{name: c, use: 'langchain_anthropic:ChatAnthropic', model: m}]";
    let configured = AppConfig::from_yaml(yaml, env(&variables)).unwrap().models;
    assert_eq!(configured[0].base_url.as_deref(), Some("http://claude.test"));
}

#[test]
fn the_model_table_supplies_what_an_entry_leaves_out() {
    let capabilities = |keys: &str| {
        let config = parse(&format!(
            "models: [{{name: a, use: 'langchain_openai:ChatOpenAI', {keys}}}]"
        ));
        let model = &config.models[0];
        (
            model.supports_vision,
            model.supports_thinking,
            model.context_window,
            config.warnings.len(),
        )
    };
    assert_eq!(
        capabilities("model: gpt-6.2-sol, base_url: 'http://proxy.test'"),
        (true, true, Some(922_000), 0)
    );
    assert_eq!(
        capabilities("model: gpt-6.2-sol, supports_vision: false, context_window: 9"),
        (false, true, Some(9), 0)
    );
    assert_eq!(capabilities("model: house-model"), (false, false, None, 0));
    assert_eq!(capabilities("model: deepseek-chat"), (false, false, Some(131_072), 1));
}

#[test]
fn no_example_names_a_model_that_is_shut_down() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let in_folder = |folder| {
        std::fs::read_dir(root.join(folder))
            .unwrap()
            .map(|entry| entry.unwrap().path())
    };
    let files = ["config", "docs", "docker"]
        .into_iter()
        .flat_map(in_folder)
        .chain([root.join("README.md")]);
    let is_picture = |file: &Path| file.extension().is_some_and(|extension| extension == "png");
    for file in files.filter(|file| file.is_file() && !is_picture(file)) {
        let text = std::fs::read_to_string(&file).unwrap();
        for word in text.split(|character: char| !character.is_alphanumeric() && !"-.".contains(character)) {
            let shut_down_on = ModelProfile::of(word.trim_end_matches('.')).and_then(ModelProfile::shut_down_on);
            assert_eq!(shut_down_on, None, "{} names {word}", file.display());
        }
    }
}

#[test]
fn yes_and_no_reach_the_provider_as_booleans_unless_they_are_quoted() {
    let settings = &parse(&format!(
        "{MODEL}    extra_body: {{a: no, b: 'no', c: [On, y], d: False}}"
    ))
    .models[0]
        .settings;
    assert_eq!(
        settings["extra_body"],
        json!({"a": false, "b": "no", "c": [true, "y"], "d": false})
    );
}

#[test]
fn fallbacks_name_other_models() {
    let second = "  - {name: b, use: 'langchain_openai:ChatOpenAI', model: n, fallbacks: [a]}\n";
    let first = &parse(&format!("{MODEL}    fallbacks: [b]\n{second}")).models[0];
    assert_eq!(
        (first.fallbacks[0].model.as_str(), first.fallbacks[0].fallbacks.len()),
        ("n", 0)
    );
    let error = AppConfig::from_yaml(&format!("{MODEL}    fallbacks: [c]\n"), env(&[]))
        .unwrap_err()
        .to_string();
    assert!(
        error.contains("fallbacks") && error.contains("no model is named `c`"),
        "{error}"
    );
}

#[test]
fn a_fallback_may_be_named_by_a_variable() {
    let yaml =
        format!("{MODEL}    fallbacks: [$SPARE]\n  - {{name: $SPARE, use: 'langchain_ollama:ChatOllama', model: n}}");
    assert_eq!(
        AppConfig::from_yaml(&yaml, env(&[("SPARE", "b")])).unwrap().models[0].fallbacks[0].name,
        "b"
    );
}

#[test]
fn long_comment_blocks_are_ignored_but_count_toward_error_line_numbers() {
    let comments = "# - name: left out\n".repeat(1000);
    let commented: String = MODEL.lines().map(|line| format!("{comments}{line}\n")).collect();
    assert_eq!(
        parse(&format!("{commented}tools:\n{comments}")),
        parse(&format!("{MODEL}tools:\n"))
    );
    let error = AppConfig::from_yaml(&format!("tools:\n{comments}max_recursion_limit: many\n"), env(&[])).unwrap_err();
    assert_eq!(error.line, Some(1002));
}

#[test]
fn the_example_shows_the_defaults() {
    let env = env(&[("OPENAI_API_KEY", "k")]);
    let mut example = AppConfig::from_yaml(EXAMPLE, env.clone()).unwrap();
    example.paths.config_file = None;
    assert_eq!(example, AppConfig::load(env).unwrap());
}

#[test]
fn the_examples_models_and_auth_load_once_uncommented() {
    let (models, rest) = EXAMPLE.split_once("\n# auth:").unwrap();
    let example = format!(
        "{}\nauth:{}",
        models.replace("\n#  ", "\n  "),
        rest.replace("\n#  ", "\n  ")
    );
    let keys = [("OPENAI_API_KEY", "k"), ("ALICE_KEY", "a"), ("OPS_KEY", "o")];
    let config = AppConfig::from_yaml(&example, env(&keys)).unwrap();
    assert_eq!(config.warnings, [""; 0]);
    assert!(
        config
            .auth
            .as_ref()
            .is_some_and(|auth| auth.api_keys[1].admin && auth.jwt.is_some())
    );
    assert!(config.models[0].settings.is_empty());
    assert_eq!(config.models[1].provider, Provider::PatchedDeepSeek);
    assert_eq!(
        Value::from(config.models[1].settings.clone()),
        json!({"temperature": 0.7, "top_p": 0.95, "max_tokens": 8192})
    );
}

#[test]
fn windows_line_endings_and_blank_files_parse_like_plain_ones() {
    assert_eq!(parse(&with_bom_and_crlf(EXAMPLE)), parse(EXAMPLE));
    for blank in [
        "",
        "\u{feff}",
        "\r\n",
        "# soon\n",
        "---\n",
        "models:\nsandbox:\nmemory: null\ntitle: {enabled: yes}",
    ] {
        assert_eq!(parse(blank), parse("{}"), "{blank:?}");
    }
    assert_eq!(parse("tools:\n  # - name: bash\n").tools, []);
}

#[test]
fn variables_expand_in_any_scalar_and_stay_out_of_debug_output() {
    let yaml = format!(
        "{MODEL}    api_key: $KEY\n    timeout: $N\n    supports_vision: $ON\n    default_headers: {{X-Key: $KEY}}\n    \
         extra_body: {{top_k: $N, stop: [$WORD]}}\ntools: [{{name: s, group: g, use: 'community.tavily.tools:web_search_tool', api_key: $KEY}}]"
    );
    let variables = [("KEY", "8675309"), ("N", "40"), ("ON", "True"), ("WORD", "end")];
    let config = AppConfig::from_yaml(&yaml, env(&variables)).unwrap();
    let model = &config.models[0];
    assert_eq!(model.api_key, Some(Secret::new("8675309")));
    assert_eq!(
        (model.timeout, model.supports_vision),
        (Some(Duration::from_secs(40)), true)
    );
    assert_eq!(model.settings["extra_body"], json!({"top_k": 40, "stop": ["end"]}));
    assert_eq!(config.tools[0].web.as_ref().unwrap().api_key, model.api_key);
    assert!(!format!("{config:?}").contains("8675309"));
}

#[test]
fn a_quoted_number_reaches_the_provider_as_a_number() {
    let config = parse(&format!("{MODEL}    temperature: '0.25'\n    max_tokens: '64'"));
    assert_eq!(
        Value::from(config.models[0].settings.clone()),
        json!({"temperature": 0.25, "max_tokens": 64})
    );
}

#[test]
fn a_model_falls_back_to_its_own_providers_key() {
    let yaml = "models: [{name: a, model: m, use: 'src.models.patched_deepseek:PatchedChatDeepSeek', api_base: 'http://a.test'}]";
    let config = AppConfig::from_yaml(yaml, env(&[("OPENAI_API_KEY", "o"), ("DEEPSEEK_API_KEY", "d")])).unwrap();
    assert_eq!(config.models[0].api_key, Some(Secret::new("d")));
    assert_eq!(config.models[0].base_url.as_deref(), Some("http://a.test"));
}

#[test]
fn both_layouts_of_memory_mean_the_same() {
    let keys = "storage_path: m.json, debounce_seconds: 2, max_facts: 11";
    let flat = parse(&format!("memory: {{{keys}}}")).memory;
    assert_eq!(flat, parse(&format!("memory: {{backend_config: {{{keys}}}}}")).memory);
    assert_eq!(
        (flat.storage_path.to_str(), flat.debounce_seconds),
        (Some("/no/app/.deer-flow/m.json"), 2)
    );
}

#[test]
fn a_single_summarization_trigger_parses_as_a_list_and_a_subagent_may_have_its_own_timeout() {
    let config = parse(
        "summarization: {trigger: {type: messages, value: 7}}\nsubagents: {agents: {bash: {timeout_seconds: 2}}}",
    );
    assert_eq!(config.summarization.trigger, Some(vec![ContextSize::Messages(7)]));
    assert_eq!(
        ["bash", "other"].map(|name| config.subagents.timeout_for(name).as_secs()),
        [2, 900]
    );
}

#[test]
fn the_database_is_never_deerflows_own_file() {
    for (yaml, expected) in [
        ("checkpointer: {type: memory}", "/no/app/.deer-flow/antler.db"),
        (
            "checkpointer: {type: sqlite, connection_string: ':memory:'}",
            "/no/app/.deer-flow/antler.db",
        ),
        (
            "checkpointer: {type: sqlite, connection_string: old.db}",
            "/no/app/.deer-flow/old.antler.db",
        ),
        (
            "checkpointer: {type: sqlite, connection_string: 'file:/d/old.db?mode=rwc'}",
            "/d/old.antler.db",
        ),
        (
            "checkpointer: {type: sqlite, connection_string: /d/antler.db}",
            "/d/antler.db",
        ),
        (
            "database: {backend: sqlite, sqlite_dir: data}",
            "/no/app/data/antler.db",
        ),
    ] {
        assert_eq!(
            parse(yaml).database,
            DatabaseConfig::Sqlite { path: expected.into() },
            "{yaml}"
        );
    }
}

#[test]
fn postgres_is_configured_with_deerflows_keys() {
    let expected = DatabaseConfig::Postgres {
        uri: Secret::new("postgresql://u:p@db/d"),
    };
    for yaml in [
        "checkpointer: {type: postgres, connection_string: 'postgresql://u:p@db/d'}",
        "checkpointer: {connection_string: 'postgresql://u:p@db/d'}",
        "database: {backend: postgres, sqlite_dir: data, postgres_url: 'postgresql://u:p@db/d'}",
    ] {
        assert_eq!(parse(yaml).database, expected, "{yaml}");
    }
}

#[test]
fn files_are_found_from_a_backend_folder() {
    let folder = Folder::new();
    folder.write("../config.yaml", "");
    let root = folder.0.path();
    let paths = AppConfig::load(folder.env(&[])).unwrap().paths;
    assert_eq!(
        (paths.config_file, paths.skills),
        (Some(root.join("config.yaml")), root.join("skills"))
    );
    assert_eq!(paths.extensions_config_file, root.join("extensions_config.json"));
    assert_eq!(paths.home, folder.path(".deer-flow"));

    let named = folder.write("other.yaml", "skills: {path: /s}");
    let variables = [
        ("DEER_FLOW_CONFIG_PATH", "other.yaml"),
        ("DEER_FLOW_HOME", "d"),
        ("DEER_FLOW_SKILLS_PATH", "/t"),
    ];
    let paths = AppConfig::load(folder.env(&variables)).unwrap().paths;
    assert_eq!((paths.config_file, paths.home), (Some(named), folder.path("d")));
    assert_eq!(paths.skills, Path::new("/s"));
}
