//! The `sandbox` and `skills` sections: what the agent's tools can reach.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::error::Result;
use crate::section::Section;
use crate::tools::without_package;
use crate::{Environment, Secret};

const LOCAL_SANDBOX: &str = "sandbox.local:LocalSandboxProvider";
/// The highest limit on output. It is more than any model reads at once, but still bounds the memory that a command's
/// output takes.
const MAX_OUTPUT_CHARS: usize = 10_000_000;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SandboxConfig {
    /// Whether `bash` may run unconfined on a machine that cannot confine it.
    pub allow_host_bash: bool,
    /// Whether the confined shell can reach the network.
    pub allow_network: bool,
    /// Variables added to the shell's minimal environment.
    pub environment: BTreeMap<String, Secret>,
    pub mounts: Vec<MountConfig>,
    pub bash_command_timeout: Duration,
    /// For this limit and the next two, a 0 in the file means the highest value allowed.
    pub bash_output_max_chars: usize,
    pub read_file_output_max_chars: usize,
    pub ls_output_max_chars: usize,
}

/// The folder on the server is [`Paths::skills`](crate::Paths::skills).
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SkillsConfig {
    /// Where the agent sees the skills.
    pub container_path: String,
}

/// A folder of the server that the agent sees too, in every thread.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct MountConfig {
    pub host_path: PathBuf,
    pub container_path: PathBuf,
    pub read_only: bool,
}

impl MountConfig {
    fn read(section: &mut Section, env: &Environment) -> Result<Self> {
        let container_path = PathBuf::from(section.required_text("container_path")?);
        let user_data = Path::new("/mnt/user-data");
        if !container_path.is_absolute()
            || user_data.starts_with(&container_path)
            || container_path.starts_with(user_data)
        {
            return Err(section.error(
                "container_path",
                "expected an absolute path beside /mnt/user-data, such as /mnt/data",
            ));
        }
        let host_path = env.resolve(section.required_text("host_path")?);
        if !host_path.is_dir() {
            section.warn("host_path", format!("there is no folder {}", host_path.display()));
        }
        Ok(Self {
            host_path,
            container_path,
            read_only: section.flag("read_only")?.unwrap_or(false),
        })
    }
}

impl SandboxConfig {
    pub(crate) fn read(section: &mut Section, env: &Environment) -> Result<Self> {
        if let Some(provider) = section
            .text("use")?
            .filter(|provider| without_package(provider) != LOCAL_SANDBOX)
        {
            let message = format!(
                "Antler cannot run `{provider}`, and will not swap it for another sandbox unasked; to confine the \
                 shell on this machine instead, write `use: deerflow.{LOCAL_SANDBOX}`"
            );
            return Err(section.error("use", message));
        }
        Ok(Self {
            mounts: section.list("mounts", |mount| MountConfig::read(mount, env))?,
            allow_host_bash: section.flag("allow_host_bash")?.unwrap_or(false),
            allow_network: section.flag("allow_network")?.unwrap_or(false),
            environment: section.secrets("environment")?,
            bash_command_timeout: section
                .seconds("bash_command_timeout")?
                .unwrap_or(Duration::from_secs(600)),
            bash_output_max_chars: output_limit(section, "bash_output_max_chars", 20_000)?,
            read_file_output_max_chars: output_limit(section, "read_file_output_max_chars", 50_000)?,
            ls_output_max_chars: output_limit(section, "ls_output_max_chars", 20_000)?,
        })
    }
}

fn output_limit(section: &mut Section, name: &'static str, default: usize) -> Result<usize> {
    Ok(match section.integer(name, 0..=MAX_OUTPUT_CHARS)? {
        Some(0) => MAX_OUTPUT_CHARS,
        limit => limit.unwrap_or(default),
    })
}

impl SkillsConfig {
    pub(crate) fn read(section: &mut Section) -> Result<Self> {
        let written = section.text("container_path")?;
        let container_path = written.as_deref().unwrap_or("/mnt/skills").trim_end_matches('/');
        if !container_path.starts_with('/') {
            return Err(section.error("container_path", "expected an absolute path, such as /mnt/skills"));
        }
        Ok(Self {
            container_path: container_path.to_owned(),
        })
    }
}
