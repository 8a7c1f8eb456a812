//! Maps a model's `use:` string to its provider.

use crate::address::base_url;
use crate::error::Result;
use crate::tools::without_package;
use crate::{ConfigError, Environment, Secret};

/// A model's wire format and quirks, named in `config.yaml` by a Python class.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Provider {
    OpenAi,
    AzureOpenAi,
    DeepSeek,
    Anthropic,
    Gemini,
    Ollama,
    /// DeerFlow's variant of `ChatOpenAI`.
    PatchedOpenAi,
    /// DeerFlow's variant of `ChatDeepSeek`.
    PatchedDeepSeek,
    MiMo,
    MiniMax,
    StepFun,
    Vllm,
    MindIe,
    /// The built-in demo model, which is used when no model is configured.
    Demo,
    /// Any other class, which the project's Python runs. Holds the `use:` string.
    Python(String),
}

impl Provider {
    pub fn from_class(class: &str) -> Self {
        match without_package(class) {
            "langchain_openai:ChatOpenAI" => Self::OpenAi,
            "langchain_openai:AzureChatOpenAI" => Self::AzureOpenAi,
            "langchain_deepseek:ChatDeepSeek" => Self::DeepSeek,
            "langchain_anthropic:ChatAnthropic" => Self::Anthropic,
            "langchain_google_genai:ChatGoogleGenerativeAI" => Self::Gemini,
            "langchain_ollama:ChatOllama" => Self::Ollama,
            "models.patched_openai:PatchedChatOpenAI" => Self::PatchedOpenAi,
            "models.patched_deepseek:PatchedChatDeepSeek" => Self::PatchedDeepSeek,
            "models.patched_mimo:PatchedChatMiMo" => Self::MiMo,
            "models.patched_minimax:PatchedChatMiniMax" => Self::MiniMax,
            "models.patched_stepfun:PatchedChatStepFun" => Self::StepFun,
            "models.vllm_provider:VllmChatModel" => Self::Vllm,
            "models.mindie_provider:MindIEChatModel" => Self::MindIe,
            _ => Self::Python(class.to_owned()),
        }
    }

    /// The base URL to use when neither the model's entry nor the environment sets one.
    pub fn default_base_url(&self) -> Option<&'static str> {
        match self {
            Self::OpenAi | Self::PatchedOpenAi => Some("https://api.openai.com/v1"),
            Self::DeepSeek | Self::PatchedDeepSeek => Some("https://api.deepseek.com/v1"),
            Self::Anthropic => Some("https://api.anthropic.com"),
            Self::Gemini => Some("https://generativelanguage.googleapis.com"),
            Self::Ollama => Some("http://localhost:11434"),
            _ => None,
        }
    }

    /// The main environment variable that supplies the API key when a model has no `api_key`.
    pub fn key_variable(&self) -> Option<&'static str> {
        self.key_variables().first().copied()
    }

    pub(crate) fn key_from(&self, env: &Environment) -> Option<Secret> {
        self.key_variables()
            .iter()
            .find_map(|name| env.get(name))
            .map(Secret::new)
    }

    pub(crate) fn base_url_from(&self, env: &Environment) -> Result<Option<String>> {
        let found = self
            .base_url_variables()
            .iter()
            .find_map(|name| Some((name, env.get(name)?)));
        found
            .map(|(name, url)| base_url(url).map_err(|message| ConfigError::at_key(name, message)))
            .transpose()
    }

    /// The variables that the vendor's own SDK reads, in order of precedence.
    fn key_variables(&self) -> &'static [&'static str] {
        match self {
            Self::AzureOpenAi => &["AZURE_OPENAI_API_KEY"],
            Self::DeepSeek | Self::PatchedDeepSeek => &["DEEPSEEK_API_KEY"],
            Self::Anthropic => &["ANTHROPIC_API_KEY"],
            Self::Gemini => &["GOOGLE_API_KEY", "GEMINI_API_KEY"],
            Self::Ollama | Self::Demo | Self::Python(_) => &[],
            _ => &["OPENAI_API_KEY"],
        }
    }

    fn base_url_variables(&self) -> &'static [&'static str] {
        match self {
            Self::OpenAi | Self::PatchedOpenAi => &["OPENAI_BASE_URL", "OPENAI_API_BASE"],
            Self::AzureOpenAi => &["AZURE_OPENAI_ENDPOINT"],
            Self::DeepSeek | Self::PatchedDeepSeek => &["DEEPSEEK_BASE_URL", "DEEPSEEK_API_BASE"],
            Self::Anthropic => &["ANTHROPIC_BASE_URL", "ANTHROPIC_API_URL"],
            Self::Gemini => &["GOOGLE_BASE_URL", "GOOGLE_GEMINI_BASE_URL"],
            _ => &[],
        }
    }
}
