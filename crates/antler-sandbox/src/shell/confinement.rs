//! Choosing the strongest confinement that the machine offers.

use std::ffi::OsString;
use std::fmt;
use std::path::{Path, PathBuf};

use antler_config::SandboxConfig;

use super::Containers;
use super::local::{bubblewrap, system};
use crate::sandbox::exposes_data_folder;

/// How commands are confined. Its `Display` is a line for the start-up message.
#[derive(Debug, Clone, PartialEq)]
pub enum Confinement {
    /// Commands see the same virtual paths as the file tools.
    Bubblewrap { program: PathBuf },
    /// Commands see host paths, not virtual ones, so they must use relative paths.
    Landlock {
        why_not_bubblewrap: String,
        /// The operations that this kernel is too old to block.
        gaps: Vec<&'static str>,
    },
    /// Each thread has a container, in which commands see the virtual paths too.
    Container(Containers),
    /// Commands run only with `allow_host_bash`.
    None { reason: String },
}

impl Confinement {
    pub(crate) fn probe(data_folder: &Path) -> Self {
        if let Some(folder) = system::visible_paths()
            .iter()
            .find(|folder| exposes_data_folder(folder, data_folder))
        {
            let reason = format!(
                "the data folder is inside {}, which commands need to read",
                folder.display()
            );
            return Self::None { reason };
        }
        bubblewrap::probe().map_or_else(Self::without_bubblewrap, |program| Self::Bubblewrap { program })
    }

    /// Returns the strongest confinement other than bubblewrap, which is unavailable for the given reason.
    pub fn without_bubblewrap(why_not_bubblewrap: String) -> Self {
        #[cfg(target_os = "linux")]
        let landlock = super::local::landlock::probe();
        #[cfg(not(target_os = "linux"))]
        let landlock = Err("Landlock needs Linux");
        match landlock {
            Ok(gaps) => Self::Landlock {
                why_not_bubblewrap,
                gaps,
            },
            Err(why_not_landlock) => Self::None {
                reason: format!("{why_not_bubblewrap}, and {why_not_landlock}"),
            },
        }
    }

    /// The folders of this machine in which commands find the system's programs.
    pub(crate) fn search_path(&self) -> OsString {
        match self {
            Self::None { .. } => std::env::var_os("PATH").unwrap_or_else(|| system::PATH.into()),
            _ => system::PATH.into(),
        }
    }

    /// Whether `/mnt/user-data` exists for commands too.
    pub fn has_virtual_paths(&self) -> bool {
        matches!(self, Self::Bubblewrap { .. } | Self::Container(_))
    }

    /// Whether commands can be limited to some hosts, which requires their own network namespace. Landlock can allow a
    /// port, but only on all hosts at once.
    pub fn can_limit_hosts(&self) -> bool {
        matches!(self, Self::Bubblewrap { .. } | Self::Container(_))
    }

    /// Returns a warning that describes the actual network access, if `sandbox.allowed_hosts` is set and cannot be
    /// enforced.
    pub fn allowed_hosts_warning(&self, config: &SandboxConfig) -> Option<&'static str> {
        match self {
            _ if config.allowed_hosts.is_empty() || config.allow_network => None,
            Self::Landlock { .. } => Some("Landlock cannot enforce sandbox.allowed_hosts, so commands have no network"),
            Self::None { .. } if config.allow_host_bash => {
                Some("sandbox.allowed_hosts has no effect, because commands run unconfined")
            }
            _ => None,
        }
    }
}

impl fmt::Display for Confinement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bubblewrap { .. } => write!(f, "confined by bubblewrap"),
            Self::Landlock {
                why_not_bubblewrap,
                gaps,
            } => {
                write!(f, "confined by Landlock, because {why_not_bubblewrap}")?;
                if gaps.is_empty() {
                    Ok(())
                } else {
                    write!(f, "; this kernel cannot block {}", gaps.join(", "))
                }
            }
            Self::Container(containers) => containers.fmt(f),
            Self::None { reason } => write!(f, "cannot be confined: {reason}"),
        }
    }
}
