//! Checks the toolbox (the Python packages that all threads share), and the requirements of the enabled skills.

use std::time::Duration;

use antler_agent::{Services, ShellInventory};
use antler_config::AppConfig;
use antler_sandbox::{Confinement, Exit, ShellOptions, ToolboxStatus};
use anyhow::{Result, ensure};

use super::{Finding, Health};

const FIX_TOOLBOX: &str = "Run `antler sandbox install`.";

/// Imports three packages with native extensions, which are the first to break when the system changes.
const IMPORT_CHECK_COMMAND: &str = "python -c 'import duckdb, matplotlib, pandas' 2>&1 | tail -n 1; exit $PIPESTATUS";
const IMPORT_CHECK_TIMEOUT: Duration = Duration::from_secs(120);

pub(super) async fn check(services: &Services, config: &AppConfig) -> Vec<Finding> {
    let Some(shell) = ShellInventory::read(services, config) else {
        return Vec::new();
    };
    let mut findings = Vec::new();
    if !matches!(services.sandbox().confinement(), Confinement::Container(_)) {
        findings.push(toolbox(services, config).await);
    }
    findings.extend(skills(services, config, &shell));
    findings
}

async fn toolbox(services: &Services, config: &AppConfig) -> Finding {
    let toolbox = services.sandbox().toolbox();
    let warn = |detail, remedy: &str| Finding::new("toolbox", detail, Health::Warning(remedy.to_owned()));
    match toolbox.status(&config.sandbox.toolbox_packages) {
        ToolboxStatus::NoPython => warn(
            "the shell has no Python",
            "Install it (`apt-get install python3-venv`), and run `antler sandbox install`.",
        ),
        ToolboxStatus::NotInstalled => warn(
            "it is not installed, so the agent cannot make charts or documents",
            FIX_TOOLBOX,
        ),
        ToolboxStatus::OtherPython => warn("it was installed for another version of Python", FIX_TOOLBOX),
        ToolboxStatus::OtherPackages => warn("the list of packages has changed since it was installed", FIX_TOOLBOX),
        ToolboxStatus::UpToDate => match try_imports(services, config).await {
            Ok(()) => Finding::new("toolbox", toolbox.packages().requested().join(", "), Health::Ok),
            Err(error) => Finding::new(
                "toolbox",
                error,
                Health::Failed("Run `antler sandbox install --upgrade`.".into()),
            ),
        },
    }
}

/// Imports packages in the confined shell of a temporary thread.
async fn try_imports(services: &Services, config: &AppConfig) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let sandbox = services.sandbox().with_base_folder(folder.path());
    let options = ShellOptions {
        allow_host_bash: config.sandbox.allow_host_bash,
        ..ShellOptions::default()
    };
    let finished = sandbox
        .thread("doctor")?
        .shell()
        .run(IMPORT_CHECK_COMMAND, IMPORT_CHECK_TIMEOUT, &options)
        .await;
    sandbox.shut_down().await;
    let finished = finished?;
    // The command prints only Python's last line, so the start of the output is that line.
    let last_line = finished.output.text.head.trim();
    ensure!(
        finished.exit == Exit::Code(0),
        "the shell cannot import its packages: {last_line}"
    );
    Ok(())
}

fn skills(services: &Services, config: &AppConfig, shell: &ShellInventory) -> Option<Finding> {
    let extensions = services.extensions().current();
    let skills = services.skills().discover(config, &extensions);
    let enabled = skills.iter().filter(|skill| skill.is_enabled);
    let unmet: Vec<_> = enabled
        .filter_map(|skill| Some(format!("{}: {}", skill.name(), skill.unmet_needs(Some(shell))?)))
        .collect();
    if unmet.is_empty() {
        return None;
    }
    let remedy = "Install what is missing (Python packages with `antler sandbox install`), or disable the skill.";
    Some(Finding::new(
        "skills",
        unmet.join(" "),
        Health::Warning(remedy.to_owned()),
    ))
}
