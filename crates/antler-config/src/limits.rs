//! The sections that bound a run: `subagents`, `loop_detection` and `uploads`.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::error::Result;
use crate::section::Section;

const MIB: u64 = 1024 * 1024;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SubagentsConfig {
    pub timeout: Duration,
    /// The timeouts of individual subagent types.
    pub timeouts: BTreeMap<String, Duration>,
    pub max_total_per_run: usize,
}

impl SubagentsConfig {
    pub fn timeout_for(&self, subagent_type: &str) -> Duration {
        self.timeouts.get(subagent_type).copied().unwrap_or(self.timeout)
    }

    pub(crate) fn read(section: &mut Section) -> Result<Self> {
        Ok(Self {
            timeout: section.seconds("timeout_seconds")?.unwrap_or(Duration::from_secs(900)),
            timeouts: section.map("agents", |agents, name| {
                agents.section(name, |agent| agent.seconds("timeout_seconds"))
            })?,
            max_total_per_run: section.integer("max_total_per_run", 1..)?.unwrap_or(6),
        })
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LoopDetectionConfig {
    pub enabled: bool,
    pub warn_threshold: usize,
    pub hard_limit: usize,
    pub window_size: usize,
    /// The two `tool_freq_*` limits are unset by default, because a long turn can legitimately call one tool hundreds
    /// of times.
    pub tool_freq_warn: Option<usize>,
    pub tool_freq_hard_limit: Option<usize>,
}

impl LoopDetectionConfig {
    pub(crate) fn read(section: &mut Section) -> Result<Self> {
        let config = Self {
            enabled: section.flag("enabled")?.unwrap_or(true),
            warn_threshold: section.integer("warn_threshold", 1..)?.unwrap_or(3),
            hard_limit: section.integer("hard_limit", 1..)?.unwrap_or(5),
            window_size: section.integer("window_size", 1..)?.unwrap_or(20),
            tool_freq_warn: section.integer("tool_freq_warn", 1..)?,
            tool_freq_hard_limit: section.integer("tool_freq_hard_limit", 1..)?,
        };
        if config.hard_limit < config.warn_threshold {
            return Err(section.error("hard_limit", "must be at least `warn_threshold`"));
        }
        if config.tool_freq_hard_limit.is_some() && config.tool_freq_hard_limit < config.tool_freq_warn {
            return Err(section.error("tool_freq_hard_limit", "must be at least `tool_freq_warn`"));
        }
        Ok(config)
    }
}

/// Limits on one upload request. Sizes are in bytes.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct UploadsConfig {
    pub max_files: usize,
    pub max_file_size: u64,
    pub max_total_size: u64,
    pub auto_convert_documents: bool,
    pub conversion_timeout: Duration,
}

impl UploadsConfig {
    pub(crate) fn read(section: &mut Section) -> Result<Self> {
        Ok(Self {
            max_files: section.integer("max_files", 1..)?.unwrap_or(10),
            max_file_size: section.integer("max_file_size", 1..)?.unwrap_or(50 * MIB),
            max_total_size: section.integer("max_total_size", 1..)?.unwrap_or(100 * MIB),
            auto_convert_documents: section.flag("auto_convert_documents")?.unwrap_or(true),
            conversion_timeout: section
                .seconds("conversion_timeout")?
                .unwrap_or(Duration::from_secs(45)),
        })
    }
}
