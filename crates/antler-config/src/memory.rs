//! The `memory` section.

use std::path::{Path, PathBuf};

use crate::ModelConfig;
use crate::error::Result;
use crate::models::read_model_name;
use crate::section::Section;

#[derive(Debug, Clone, PartialEq)]
pub struct MemoryConfig {
    pub enabled: bool,
    /// The absolute path of the default agent's memory file.
    pub storage_path: PathBuf,
    pub debounce_seconds: u64,
    /// The name of the model to use. `None` means the default model.
    pub model_name: Option<String>,
    pub max_facts: usize,
    pub fact_confidence_threshold: f64,
    pub injection_enabled: bool,
    pub max_injection_tokens: usize,
}

impl MemoryConfig {
    pub(crate) fn read(section: &mut Section, home: &Path, models: &[ModelConfig]) -> Result<Self> {
        let mut config = Self {
            enabled: section.flag("enabled")?.unwrap_or(true),
            storage_path: home.join("memory.json"),
            debounce_seconds: 30,
            model_name: None,
            max_facts: 100,
            fact_confidence_threshold: 0.7,
            injection_enabled: section.flag("injection_enabled")?.unwrap_or(true),
            max_injection_tokens: 2000,
        };
        // Newer config files have the same keys under `memory.backend_config`, where they take precedence.
        config = config.with_overrides(section, home, models)?;
        section.section("backend_config", |backend| config.with_overrides(backend, home, models))
    }

    fn with_overrides(self, section: &mut Section, home: &Path, models: &[ModelConfig]) -> Result<Self> {
        let path = section
            .text("storage_path")?
            .filter(|path| !path.is_empty())
            .map(|path| home.join(path));
        Ok(Self {
            storage_path: match path {
                Some(folder) if folder.is_dir() => folder.join("memory.json"),
                file => file.unwrap_or(self.storage_path),
            },
            debounce_seconds: section
                .integer("debounce_seconds", 1..=300)?
                .unwrap_or(self.debounce_seconds),
            model_name: read_model_name(section, models)?.or(self.model_name),
            max_facts: section.integer("max_facts", 10..=500)?.unwrap_or(self.max_facts),
            fact_confidence_threshold: (section.number("fact_confidence_threshold", 0.0..=1.0)?)
                .unwrap_or(self.fact_confidence_threshold),
            max_injection_tokens: (section.integer("max_injection_tokens", 100..=8000)?)
                .unwrap_or(self.max_injection_tokens),
            ..self
        })
    }
}
