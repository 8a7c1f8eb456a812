//! Builds the toolbox with the system's Python and pip. The new toolbox replaces the old one only when it is complete.

use std::fs::{self, File, TryLockError};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::{INTERPRETER_FILE, REQUIREMENTS_HASH_FILE, Toolbox, ToolboxStatus, requirements, requirements_hash};
use crate::thread::if_present;

/// The first line of the toolbox's scripts. `env` finds the Python of the thread's own virtual environment, so that
/// `pytest`, for example, sees the packages that the thread has installed.
const SHEBANG: &str = "#!/usr/bin/env python3\n";

#[derive(Debug, thiserror::Error)]
pub enum ToolboxError {
    #[error("there is no python3 among the system's programs; on Debian or Ubuntu: apt-get install python3-venv")]
    NoPython,
    #[error("{} could not make a virtual environment; on Debian or Ubuntu: apt-get install python3-venv", .0.display())]
    NoVenv(PathBuf),
    #[error("pip failed, and its messages above say why; check the network, and the names in sandbox.toolbox_packages")]
    Pip,
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl Toolbox {
    /// Installs the standard packages and `extra_packages`, unless the toolbox is up to date and `reinstall` is false.
    /// Returns whether it installed them. Does blocking I/O.
    ///
    /// pip writes its progress to this process's output, and takes its settings, such as the index and the proxy, from
    /// this process's environment. `on_wait` is called if another install has to finish first.
    pub fn install(
        &self,
        extra_packages: &[String],
        reinstall: bool,
        on_wait: impl FnOnce(),
    ) -> Result<bool, ToolboxError> {
        let is_needed = || reinstall || self.status(extra_packages) != ToolboxStatus::UpToDate;
        let python = self.python().ok_or(ToolboxError::NoPython)?;
        // This check comes before the lock, because the folder may be read-only, as it is in the Docker image.
        if !is_needed() {
            return Ok(false);
        }
        let _lock = self.lock(on_wait)?;
        if !is_needed() {
            return Ok(false);
        }

        let staging = self.folder.join("staging");
        let previous = self.folder.join("previous");
        // An install that was killed leaves these behind.
        let clean_up = || -> io::Result<()> {
            if_present(fs::remove_dir_all(&staging))?;
            if_present(fs::remove_dir_all(&previous))?;
            Ok(())
        };
        clean_up()?;
        if let Err(error) = build(&python, &staging, extra_packages) {
            clean_up()?;
            return Err(error);
        }
        if_present(fs::rename(self.current(), &previous))?;
        fs::rename(&staging, self.current())?;
        clean_up()?;
        Ok(true)
    }

    fn lock(&self, on_wait: impl FnOnce()) -> io::Result<File> {
        fs::create_dir_all(&self.folder)?;
        let file = File::create(self.folder.join("install.lock"))?;
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => {
                on_wait();
                file.lock()?;
            }
            locked => locked?,
        }
        Ok(file)
    }
}

fn build(python: &Path, environment: &Path, extra_packages: &[String]) -> Result<(), ToolboxError> {
    if !module_command(python, "venv").arg(environment).status()?.success() {
        return Err(ToolboxError::NoVenv(python.to_owned()));
    }
    let bin = environment.join("bin");
    let venv_programs = files_in(&bin)?;
    let installed = module_command(&bin.join("python"), "pip")
        .args(["install", "--no-user", "--prefer-binary", "--disable-pip-version-check"])
        // With pip's own five retries, a machine that has no network would wait for minutes.
        .args(["--retries", "2", "--"])
        .args(requirements(extra_packages))
        .status()?;
    if !installed.success() {
        return Err(ToolboxError::Pip);
    }

    // Remove the interpreter, pip's launchers and the activation scripts, which work only at the staging path. A
    // thread runs Python and pip from its own virtual environment.
    for program in venv_programs {
        if_present(fs::remove_file(program))?;
    }
    fs::remove_file(environment.join("pyvenv.cfg"))?;
    for program in files_in(&bin)? {
        if let Ok(script) = String::from_utf8(fs::read(&program)?)
            && let Some(body) = without_python_shebang(&script)
        {
            fs::write(&program, format!("{SHEBANG}{body}"))?;
        }
    }
    fs::write(environment.join(INTERPRETER_FILE), python.as_os_str().as_bytes())?;
    fs::write(
        environment.join(REQUIREMENTS_HASH_FILE),
        requirements_hash(extra_packages),
    )?;
    Ok(())
}

fn module_command(python: &Path, module: &str) -> Command {
    let mut command = Command::new(python);
    // `-I` makes Python ignore PYTHONPATH and the working folder. If pip found a package in either, it would treat the
    // package as already installed and skip it.
    command.args(["-I", "-u", "-m", module]).stdin(Stdio::null());
    command
}

fn files_in(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in folder.read_dir()? {
        let entry = entry?;
        if !entry.file_type()?.is_dir() {
            files.push(entry.path());
        }
    }
    Ok(files)
}

/// Returns `script` without the Python shebang that pip wrote, or `None` if it has no such shebang. If the
/// interpreter's path is long or has a space in it, pip writes three lines of `sh` in place of a plain shebang.
fn without_python_shebang(script: &str) -> Option<&str> {
    if let Some(rest) = script.strip_prefix("#!/bin/sh\n'''exec' ") {
        return rest.split_once("\n' '''\n").map(|(_, body)| body);
    }
    let (first_line, body) = script.split_once('\n')?;
    (first_line.starts_with("#!") && first_line.ends_with("/bin/python")).then_some(body)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_forms_of_pips_shebang_are_removed_and_other_scripts_are_left_alone() {
        for (script, body) in [
            ("#!/data/staging/bin/python\nmain()\n", Some("main()\n")),
            (
                "#!/bin/sh\n'''exec' \"/my data/bin/python\" \"$0\" \"$@\"\n' '''\nmain()\n",
                Some("main()\n"),
            ),
            ("#!/bin/sh\necho hello\n", None),
            ("", None),
        ] {
            assert_eq!(without_python_shebang(script), body);
        }
    }
}
