//! What is installed in the agent's shell. The prompt describes it, and skills' needs are checked against it.

use std::sync::Arc;

use antler_config::{AppConfig, SandboxConfig};
use antler_sandbox::{Confinement, Packages, Toolbox};

use crate::Services;
use crate::prompts::fill;

/// The programs that the prompt lists if they are installed, because a model cannot assume that they are.
const NOTABLE_PROGRAMS: [&str; 8] = ["python", "node", "npm", "git", "curl", "gcc", "soffice", "chromium"];

pub struct ShellInventory<'a> {
    config: &'a SandboxConfig,
    /// `None` if the shell's programs come from an image or from a configured `PATH`. Antler does not look there, and
    /// so reports nothing as missing.
    installed: Option<Installed<'a>>,
}

struct Installed<'a> {
    toolbox: &'a Toolbox,
    packages: Arc<Packages>,
}

impl<'a> ShellInventory<'a> {
    /// Returns `None` if `config` gives the agent no shell. This and the other methods do blocking I/O.
    pub fn read(services: &'a Services, config: &'a AppConfig) -> Option<Self> {
        let sandbox = services.sandbox();
        let is_configured = config.tools.iter().any(|tool| tool.sandbox_tool() == Some("bash"));
        if !is_configured || !sandbox.shell_is_available(config.sandbox.allow_host_bash) {
            return None;
        }
        let is_container = matches!(sandbox.confinement(), Confinement::Container(_));
        let can_inspect_programs = !is_container && !config.sandbox.environment.contains_key("PATH");
        Some(Self {
            config: &config.sandbox,
            installed: can_inspect_programs.then(|| Installed {
                toolbox: sandbox.toolbox(),
                packages: sandbox.toolbox().packages(),
            }),
        })
    }

    pub(crate) fn lacks_package(&self, name: &str) -> bool {
        self.installed
            .as_ref()
            .is_some_and(|installed| !installed.packages.contains(name))
    }

    pub(crate) fn lacks_program(&self, name: &str) -> bool {
        self.installed
            .as_ref()
            .is_some_and(|installed| !installed.toolbox.has_program(name))
    }

    pub(crate) fn lacks_variable(&self, name: &str) -> bool {
        !self.config.environment.contains_key(name)
    }

    /// Returns the prompt text that lists the installed programs and packages.
    pub(crate) fn describe(&self) -> String {
        let Some(Installed { toolbox, packages }) = &self.installed else {
            return String::new();
        };
        let programs: Vec<_> = NOTABLE_PROGRAMS
            .into_iter()
            .filter(|name| toolbox.has_program(name))
            .collect();
        let packages = packages.requested();
        let line = |template, names: &[&str]| fill(template, &[("names", &names.join(", "))]) + "\n";
        let mut text = String::new();
        if !programs.is_empty() {
            text += &line(include_str!("prompts/shell_programs.md"), &programs);
        }
        if !packages.is_empty() {
            text += &line(include_str!("prompts/shell_packages.md"), &packages);
        } else if programs.contains(&"python") {
            text += include_str!("prompts/shell_no_toolbox.md");
        }
        text
    }
}
