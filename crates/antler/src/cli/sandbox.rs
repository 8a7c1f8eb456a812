//! `antler sandbox install`: builds the toolbox.

use std::io::{Write, stdout};

use antler_agent::Services;
use antler_sandbox::Confinement;
use anyhow::{Context, Result};

use super::ProjectFile;
use crate::{Builder, assembly};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Install the Python packages that every thread's shell can use
    Install(InstallOptions),
}

#[derive(clap::Args)]
pub(crate) struct InstallOptions {
    /// Install the newest versions, even if no package is missing
    #[arg(long)]
    upgrade: bool,
    #[command(flatten)]
    project: ProjectFile,
}

pub(crate) fn run(builder: &Builder, Command::Install(options): Command) -> Result<()> {
    let (_, config) = builder.load(options.project.path())?;
    let services = Services::new(&config);
    if let Confinement::Container(_) = services.sandbox().confinement() {
        let message = "Nothing to install: commands run in containers, which have the packages of sandbox.image.";
        return Ok(writeln!(stdout(), "{message}")?);
    }
    let toolbox = services.sandbox().toolbox();
    let folder = toolbox.folder().display();
    if toolbox.folder().starts_with(&config.paths.home) {
        assembly::create_data_folder(&config.paths.home)?;
    }
    let on_wait = || eprintln!("Waiting for another install in {folder} to finish.");
    let did_install = toolbox
        .install(&config.sandbox.toolbox_packages, options.upgrade, on_wait)
        .with_context(|| format!("the toolbox in {folder} was not changed"))?;
    let state = if did_install { "installed" } else { "up to date" };
    let packages = toolbox.packages().requested().join(", ");
    Ok(writeln!(stdout(), "The toolbox in {folder} is {state}: {packages}")?)
}
