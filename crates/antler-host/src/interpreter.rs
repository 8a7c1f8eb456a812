//! Finds the Python of the project's environment.

use std::path::{Path, PathBuf};

use antler_config::Environment;

use crate::{HostError, Result};

const VARIABLE: &str = "ANTLER_PYTHON";

/// Looks for Python in `ANTLER_PYTHON`, the active virtual environment, the project's `.venv` and `PATH`, in that
/// order. This does blocking I/O.
pub(crate) fn find(env: &Environment, project: &Path) -> Result<PathBuf> {
    if let Some(chosen) = env.get(VARIABLE) {
        return Ok(if chosen.contains('/') {
            env.resolve(chosen)
        } else {
            chosen.into()
        });
    }
    let active_environment = env.get("VIRTUAL_ENV").map(|folder| env.resolve(folder));
    let environments = active_environment.into_iter().chain([project.join(".venv")]);
    let path = std::env::split_paths(env.get("PATH").unwrap_or_default());
    environments
        .map(|folder| folder.join("bin"))
        .chain(path.map(|folder| env.resolve(folder)))
        .flat_map(|folder| [folder.join("python3"), folder.join("python")])
        .find(|program| program.is_file())
        .ok_or_else(|| {
            HostError::CannotStart(format!(
                "no Python was found in VIRTUAL_ENV, in the project's .venv or on PATH. Make the project's environment \
                 with `uv sync`, or set {VARIABLE}"
            ))
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_most_specific_environment_wins() {
        let root = tempfile::tempdir().unwrap();
        let project = root.path();
        let install = |program: &str| {
            let program = project.join(program);
            std::fs::create_dir_all(program.parent().unwrap()).unwrap();
            std::fs::write(&program, "").unwrap();
            program
        };
        let env = Environment::from_pairs([("PATH", "none:usr"), ("VIRTUAL_ENV", "active")], project);

        assert!(find(&env, project).unwrap_err().to_string().contains("uv sync"));
        for program in ["usr/python", ".venv/bin/python", "active/bin/python3"] {
            let installed = install(program);
            assert_eq!(find(&env, project).unwrap(), installed);
        }
        let chosen = env.with(VARIABLE, "own/python");
        assert_eq!(find(&chosen, project).unwrap(), project.join("own/python"));
    }
}
