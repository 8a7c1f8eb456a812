//! Where the configuration, the data and the skills are.

use std::path::{Path, PathBuf};

use crate::error::Result;
use crate::{ConfigError, Environment};

/// The locations of Antler's files and folders. Every path is absolute.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Paths {
    /// The data folder. It may not exist yet.
    pub home: PathBuf,
    /// The folder that holds `agents/` and the user's profile: the data folder itself, or a user's folder in it.
    pub personal: PathBuf,
    /// The folder that holds `threads/`. It is the same as `personal`, except under a Python auth handler
    /// (`auth.path`), whose users may share threads.
    pub workspaces: PathBuf,
    /// The folder that holds `public/` and `custom/` skills. It may not exist.
    pub skills: PathBuf,
    /// The folder of the Python packages that all threads share. It may not exist.
    pub toolbox: PathBuf,
    /// The `config.yaml` in use, if there is one.
    pub config_file: Option<PathBuf>,
    /// `extensions_config.json`, or where to create it.
    pub extensions_config_file: PathBuf,
}

impl Paths {
    pub(crate) fn find(env: &Environment, config_file: Option<PathBuf>, skills: Option<&str>) -> Result<Self> {
        let path_in_variable = |name| env.get(name).map(|path| env.resolve(path));
        let root = project_root(env);
        let extensions = find_file(
            env,
            "DEER_FLOW_EXTENSIONS_CONFIG_PATH",
            &["extensions_config.json", "mcp_config.json"],
        )?;
        let home = path_in_variable("DEER_FLOW_HOME").unwrap_or_else(|| env.resolve(".deer-flow"));
        Ok(Self {
            personal: home.clone(),
            workspaces: home.clone(),
            toolbox: path_in_variable("ANTLER_TOOLBOX_PATH").unwrap_or_else(|| home.join("toolbox")),
            home,
            skills: (skills.map(|path| env.resolve(path)))
                .or_else(|| path_in_variable("DEER_FLOW_SKILLS_PATH"))
                .unwrap_or_else(|| root.join("skills")),
            config_file,
            extensions_config_file: extensions.unwrap_or_else(|| root.join("extensions_config.json")),
        })
    }
}

/// If `variable` is set, returns the file that it names, which must exist. Otherwise returns the first of `names` that
/// is found in the working folder, its parent or the project's root.
pub(crate) fn find_file(env: &Environment, variable: &str, names: &[&str]) -> Result<Option<PathBuf>> {
    if let Some(file) = env.get(variable).map(|path| env.resolve(path)) {
        if !file.is_file() {
            return Err(ConfigError::at_key(
                variable,
                format!("there is no file {}", file.display()),
            ));
        }
        return Ok(Some(file));
    }
    let root = project_root(env);
    let folders: Vec<&Path> = env.working_dir().ancestors().take(2).chain([root.as_path()]).collect();
    Ok(names
        .iter()
        .flat_map(|name| folders.iter().map(move |folder| folder.join(name)))
        .find(|file| file.is_file()))
}

pub(crate) fn project_root(env: &Environment) -> PathBuf {
    let working_dir = env.working_dir();
    match (env.get("DEER_FLOW_PROJECT_ROOT"), working_dir.parent()) {
        (Some(root), _) => env.resolve(root),
        (None, Some(parent)) if working_dir.ends_with("backend") => parent.to_owned(),
        (None, _) => working_dir.to_owned(),
    }
}

/// The name of a user's folder: the user's own name if it is a safe file name, and otherwise a hash of it. A safe name
/// has no upper case, since some file systems treat `Ann` and `ann` as the same.
pub(crate) fn user_folder_name(user: &str) -> String {
    let is_plain = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || matches!(byte, b'-' | b'_');
    if (1..=64).contains(&user.len()) && user.bytes().all(is_plain) {
        return user.to_owned();
    }
    format!("+{}", uuid::Uuid::new_v5(&uuid::Uuid::NAMESPACE_OID, user.as_bytes()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_users_name_is_never_a_path() {
        assert_eq!(user_folder_name("user-1"), "user-1");
        for odd in ["", "..", "a/b", "User", "oidc|42", &"x".repeat(300)] {
            let folder = user_folder_name(odd);
            assert!(
                folder.starts_with('+') && folder[1..].parse::<uuid::Uuid>().is_ok(),
                "{folder}"
            );
        }
    }
}
