//! The `sandbox` and `skills` sections: what the agent's tools can reach.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::error::{ConfigError, Result};
use crate::section::Section;
use crate::tools::without_package;
use crate::{Environment, HostPattern, InvalidHostPattern, Secret};

const LOCAL_SANDBOX: &str = "sandbox.local:LocalSandboxProvider";
const CONTAINER_SANDBOX: &str = "community.aio_sandbox:AioSandboxProvider";
const DEFAULT_IMAGE: &str = "docker.io/library/python:3.13";
const DEFAULT_CPUS: usize = 2;
/// The highest value that an output limit may have. It is more than any model reads at once, but still bounds the
/// memory used for a command's output.
const MAX_OUTPUT_CHARS: usize = 10_000_000;

#[derive(Debug, Clone, PartialEq)]
pub struct SandboxConfig {
    /// The container settings. If this is `None`, the shell runs in the local sandbox.
    pub container: Option<ContainerConfig>,
    /// Whether `bash` may run unconfined on a machine that cannot confine it.
    pub allow_host_bash: bool,
    /// Whether the confined shell can reach the network.
    pub allow_network: bool,
    /// The hosts that the shell can reach without `allow_network`.
    pub allowed_hosts: Vec<HostPattern>,
    /// Variables added to the shell's minimal environment.
    pub environment: BTreeMap<String, Secret>,
    pub mounts: Vec<MountConfig>,
    /// The pip requirements that `antler sandbox install` adds to the standard packages.
    pub toolbox_packages: Vec<String>,
    /// How long a thread's sandbox stays up without a command.
    pub idle_timeout: Duration,
    /// The memory and process limits apply to each local command, or to a container as a whole.
    pub max_memory_bytes: u64,
    pub max_processes: usize,
    /// The default timeout of a command, which is also the maximum.
    pub bash_command_timeout: Duration,
    /// The default and maximum timeout of a background command.
    pub bash_background_timeout: Duration,
    /// For the three `*_output_max_chars` limits, a 0 in the file means the highest value allowed.
    pub bash_output_max_chars: usize,
    pub read_file_output_max_chars: usize,
    pub ls_output_max_chars: usize,
}

/// The settings of the container provider.
#[derive(Debug, Clone, PartialEq)]
pub struct ContainerConfig {
    /// The name or absolute path of the program. `None` means Podman if it is installed, or else Docker.
    pub engine: Option<String>,
    pub image: String,
    pub name_prefix: String,
    pub cpus: f64,
    /// The maximum number of idle containers that are kept running.
    pub max_idle: usize,
}

/// The `skills` section. The skills' folder on the server is [`Paths::skills`](crate::Paths::skills).
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SkillsConfig {
    /// Where the agent sees the skills.
    pub container_path: String,
}

/// A folder on the server that is mounted into every thread's sandbox.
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
                "expected an absolute path that does not overlap /mnt/user-data, such as /mnt/data",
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

impl ContainerConfig {
    fn read(section: &mut Section) -> Result<Self> {
        let mut text = |name| Ok::<_, ConfigError>(section.text(name)?.filter(|text| !text.trim().is_empty()));
        let engine = text("engine")?;
        let image = text("image")?.unwrap_or(DEFAULT_IMAGE.to_owned());
        let name_prefix = text("container_prefix")?.unwrap_or("antler-sandbox".to_owned());
        if text("provisioner_url")?.is_some() {
            let message = "Antler cannot use a remote provisioner, and does not fall back to another sandbox; to \
                           run the containers on this machine instead, remove this key";
            return Err(section.error("provisioner_url", message));
        }
        // Docker refuses a limit that is higher than the number of CPUs.
        let default_cpus = std::thread::available_parallelism().map_or(1, |cpus| cpus.get().min(DEFAULT_CPUS));
        Ok(Self {
            engine,
            image,
            name_prefix,
            cpus: section.number("cpus", 0.01..)?.unwrap_or(default_cpus as f64),
            max_idle: section.integer("replicas", 0..)?.unwrap_or(3),
        })
    }
}

impl SandboxConfig {
    pub(crate) fn read(section: &mut Section, env: &Environment) -> Result<Self> {
        let container = read_provider(section)?;
        let idle_timeout = match section.integer("idle_timeout", 0..)? {
            Some(0) => Duration::MAX,
            Some(seconds) => Duration::from_secs(seconds),
            None if container.is_some() => Duration::from_secs(600),
            None => Duration::from_secs(60),
        };
        let allow_network = section.flag("allow_network")?.unwrap_or(false);
        let allowed_hosts = read_allowed_hosts(section)?;
        if allow_network && !allowed_hosts.is_empty() {
            section.warn("allowed_hosts", "this has no effect, because allow_network is true");
        }
        Ok(Self {
            container,
            idle_timeout,
            allow_network,
            allowed_hosts,
            max_memory_bytes: section.integer::<u64>("max_memory_mb", 16..=1 << 30)?.unwrap_or(4096) << 20,
            max_processes: section.integer("max_processes", 8..=1 << 16)?.unwrap_or(512),
            bash_background_timeout: section
                .seconds("bash_background_timeout")?
                .unwrap_or(Duration::from_secs(3600)),
            mounts: section.list("mounts", |mount| MountConfig::read(mount, env))?,
            // `allow_host_bash` works only on Linux, because the local sandbox needs /proc to find a command's
            // processes.
            allow_host_bash: section.flag("allow_host_bash")?.unwrap_or(false) && cfg!(target_os = "linux"),
            environment: section.secrets("environment")?,
            toolbox_packages: section.texts("toolbox_packages")?.unwrap_or_default(),
            bash_command_timeout: section
                .seconds("bash_command_timeout")?
                .unwrap_or(Duration::from_secs(600)),
            bash_output_max_chars: output_limit(section, "bash_output_max_chars", 20_000)?,
            read_file_output_max_chars: output_limit(section, "read_file_output_max_chars", 50_000)?,
            ls_output_max_chars: output_limit(section, "ls_output_max_chars", 20_000)?,
        })
    }
}

/// Returns the settings of the container provider, if `use` names it.
fn read_provider(section: &mut Section) -> Result<Option<ContainerConfig>> {
    let provider = section.text("use")?;
    match provider.as_deref().map(without_package) {
        None | Some(LOCAL_SANDBOX) => {
            section.ignore(&["engine", "image", "container_prefix", "cpus", "replicas"]);
            Ok(None)
        }
        Some(CONTAINER_SANDBOX) => ContainerConfig::read(section).map(Some),
        Some(_) => {
            let message = format!(
                "Antler cannot run `{}`, and does not fall back to another sandbox; write \
                 `use: deerflow.{LOCAL_SANDBOX}` to confine the shell on this machine, or \
                 `use: deerflow.{CONTAINER_SANDBOX}` for containers",
                provider.unwrap_or_default()
            );
            Err(section.error("use", message))
        }
    }
}

fn read_allowed_hosts(section: &mut Section) -> Result<Vec<HostPattern>> {
    let entries = section.texts("allowed_hosts")?.unwrap_or_default();
    let parse = |entry: &String| {
        entry
            .parse()
            .map_err(|error: InvalidHostPattern| section.error("allowed_hosts", error))
    };
    entries.iter().map(parse).collect()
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
