//! `antler init`: the example configuration, with a model of one provider filled in.

use std::io::{self, ErrorKind, IsTerminal, Write};

use antler_config::Provider;
use antler_protocol::json;
use anyhow::{Context, Result, bail};
use clap::ValueEnum;
use url::Url;

const FILE: &str = "config.yaml";
const EXAMPLE: &str = include_str!("../../../../config/config.example.yaml");
const HEADING: &str = "# Antler's configuration, with every key that it reads. `antler doctor` checks it.";
const LOCAL_MODEL: &str = "qwen3";
/// The hosts that pip and npm download from.
const REGISTRIES: &str = r#"["pypi.org:443", "files.pythonhosted.org:443", "registry.npmjs.org:443"]"#;

#[derive(clap::Args)]
pub(crate) struct Options {
    /// The model provider [default: ask, or openai if there is no terminal]
    #[arg(short, long)]
    provider: Option<Vendor>,
    /// The model's name at the provider [default: the provider's default model]
    #[arg(short, long, value_name = "NAME")]
    model: Option<String>,
    /// Another address for the provider's API, such as that of a local OpenAI-compatible server
    #[arg(long, value_name = "URL", value_parser = antler_config::web_url)]
    base_url: Option<Url>,
    /// Let the agent's shell install packages from PyPI and npm [default: ask when asking for the provider, or no]
    #[arg(long)]
    allow_registries: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Vendor {
    /// OpenAI, or with --base-url any compatible server
    Openai,
    Anthropic,
    #[value(alias = "gemini")]
    Google,
    Deepseek,
    Ollama,
}

impl Vendor {
    fn class(self) -> &'static str {
        match self {
            Self::Openai => "langchain_openai:ChatOpenAI",
            Self::Anthropic => "langchain_anthropic:ChatAnthropic",
            Self::Google => "langchain_google_genai:ChatGoogleGenerativeAI",
            Self::Deepseek => "deerflow.models.patched_deepseek:PatchedChatDeepSeek",
            Self::Ollama => "langchain_ollama:ChatOllama",
        }
    }

    fn default_model(self) -> &'static str {
        // DeepSeek's class maps to `Provider::PatchedDeepSeek`, but only `Provider::DeepSeek` has a default model.
        let provider = if let Self::Deepseek = self {
            Provider::DeepSeek
        } else {
            Provider::from_class(self.class())
        };
        provider.default_model().unwrap_or(LOCAL_MODEL)
    }

    fn key_variable(self) -> Option<&'static str> {
        Provider::from_class(self.class()).key_variable()
    }
}

pub(crate) fn run(options: Options) -> Result<()> {
    let is_interactive = options.provider.is_none() && io::stdin().is_terminal();
    let vendor = if is_interactive {
        ask_for_vendor()?
    } else {
        options.provider.unwrap_or(Vendor::Openai)
    };
    let allow_registries = options.allow_registries || (is_interactive && ask_for_registries()?);
    let model = options.model.as_deref().unwrap_or(vendor.default_model());
    let mut text = configuration(vendor, model, options.base_url.as_ref());
    if allow_registries {
        text = with_registries(&text);
    }
    let mut temporary = tempfile::NamedTempFile::new_in(".").context("this folder cannot be written to")?;
    temporary.write_all(text.as_bytes())?;
    match temporary.persist_noclobber(FILE) {
        Err(failure) if failure.error.kind() == ErrorKind::AlreadyExists => {
            bail!("{FILE} exists already, and stays as it is; move it away to start afresh")
        }
        saved => saved.with_context(|| format!("{FILE} cannot be written"))?,
    };
    let mut out = io::stdout();
    writeln!(out, "Wrote {FILE}, with the model {model}.")?;
    if let Some(variable) = vendor.key_variable() {
        let instruction = if options.base_url.is_some() {
            "If the server needs a key, put it"
        } else {
            "Put your key"
        };
        writeln!(
            out,
            "{instruction} in the environment, or in a file named .env: {variable}=..."
        )?;
    }
    if !allow_registries {
        writeln!(
            out,
            "The agent's shell has no network. To let it install packages, set sandbox.allowed_hosts to {REGISTRIES}."
        )?;
    }
    Ok(writeln!(
        out,
        "Then check it with `antler doctor`, and start `antler chat` or `antler serve`."
    )?)
}

fn ask_for_vendor() -> Result<Vendor> {
    let names = Vendor::value_variants().iter().filter_map(ValueEnum::to_possible_value);
    let names = Vec::from_iter(names.map(|value| value.get_name().to_owned())).join(", ");
    loop {
        eprint!("Which provider ({names})? ");
        let line = io::stdin().lines().next().context("no provider was chosen")??;
        if let Ok(vendor) = Vendor::from_str(line.trim(), true) {
            return Ok(vendor);
        }
    }
}

fn ask_for_registries() -> Result<bool> {
    eprint!("May the agent's shell install packages from PyPI and npm (y/N)? ");
    let answer = io::stdin().lines().next().transpose()?.unwrap_or_default();
    Ok(matches!(&*answer.trim().to_lowercase(), "y" | "yes"))
}

fn with_registries(configuration: &str) -> String {
    // The comment after the key moves to the next line, where the padding keeps it in its column.
    configuration.replacen(
        "\n  allowed_hosts: []",
        &format!("\n  allowed_hosts: {REGISTRIES}\n{:19}", ""),
        1,
    )
}

fn configuration(vendor: Vendor, model: &str, base_url: Option<&Url>) -> String {
    // Any JSON string is a valid YAML string, so this quotes the name safely.
    let model = json::to_text(model);
    let mut entry = format!(
        "\nmodels:\n  - name: {model}\n    use: {}\n    model: {model}\n",
        vendor.class()
    );
    match (base_url, vendor.key_variable()) {
        (Some(url), _) => entry += &format!("    base_url: {}\n", json::to_text(url.as_str())),
        (None, Some(variable)) => entry += &format!("    api_key: ${variable}\n"),
        (None, None) => {}
    }
    let (_, below_heading) = EXAMPLE.split_once('\n').unwrap_or_default();
    format!("{HEADING}\n{}", below_heading.replacen("\nmodels:\n", &entry, 1))
}

#[cfg(test)]
mod tests {
    use antler_config::{AppConfig, Environment, ModelProfile};

    use super::*;

    #[test]
    fn each_vendors_default_model_is_in_the_model_table_and_has_no_shutdown_date() {
        for vendor in [Vendor::Openai, Vendor::Anthropic, Vendor::Google, Vendor::Deepseek] {
            let profile = ModelProfile::of(vendor.default_model());
            assert_eq!(
                profile.map(|profile| profile.shutdown_date),
                Some(None),
                "{}",
                vendor.default_model()
            );
        }
    }

    #[test]
    fn the_registries_become_the_allowed_hosts() {
        let text = with_registries(&configuration(Vendor::Ollama, "m", None));
        let config = AppConfig::from_yaml(&text, Environment::from_pairs([("A", "b")], "/nowhere")).unwrap();
        assert_eq!(config.sandbox.allowed_hosts[0].to_string(), "pypi.org:443");
    }

    #[test]
    fn each_vendors_configuration_loads_without_a_warning() {
        for &vendor in Vendor::value_variants() {
            let env = Environment::from_pairs(vendor.key_variable().map(|name| (name, "key")), "/nowhere");
            let config = AppConfig::from_yaml(&configuration(vendor, "a: #b", None), env).unwrap();
            assert_eq!(config.warnings, [""; 0]);
            assert_eq!(config.models[0].provider, Provider::from_class(vendor.class()));
            assert_eq!(config.models[0].model, "a: #b");
        }
    }
}
