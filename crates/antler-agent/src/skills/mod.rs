//! Skills: folders with a `SKILL.md`, which the prompt lists and the model reads when it needs one.

mod archive;
mod built_in;
mod header;
mod install;
mod needs;
mod personal;

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::{fs, io};

use antler_config::{AppConfig, ConfigError, ExtensionsConfig};
use antler_sandbox::Sandbox;
pub use header::SkillHeader;
pub use install::{IfInstalled, InstallError};
pub use personal::PersonalSkills;

use self::header::config_error;
use self::needs::Needs;
use crate::ShellInventory;
use crate::file_cache::FileCache;
use crate::files::if_present;

const SKILL_FILE: &str = "SKILL.md";
const UNREACHABLE_LINK: &str = "it is behind a symbolic link that the agent cannot follow; copy the skill here, or make \
    the link a relative one to a skill inside the skills folder";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SkillCategory {
    Public,
    Custom,
}

impl SkillCategory {
    /// The name of the category's folder.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Public => "public",
            Self::Custom => "custom",
        }
    }
}

#[derive(Clone, Debug)]
pub struct Skill {
    pub category: SkillCategory,
    /// The path of the skill's `SKILL.md`, as the agent sees it.
    pub path: String,
    /// Whether the skill belongs to a single user.
    pub is_personal: bool,
    /// Whether the skill is enabled. A skill with invalid front matter can still be enabled.
    pub is_enabled: bool,
    /// The skill's folder on the host.
    folder: PathBuf,
    /// False if the skill's `SKILL.md` lies directly in a category's folder.
    has_own_folder: bool,
    header: Arc<Result<SkillHeader, ConfigError>>,
}

impl Skill {
    /// The skill's name, or its folder's name if the skill is broken.
    pub fn name(&self) -> &str {
        match self.header() {
            Ok(header) => &header.name,
            Err(_) => self.path.rsplit('/').nth(1).unwrap_or_default(),
        }
    }

    /// The skill's front matter, or the reason why it is broken.
    pub fn header(&self) -> Result<&SkillHeader, &ConfigError> {
        self.header.as_ref().as_ref()
    }

    /// Describes the skill's requirements that `shell` does not meet, if any. `shell` is `None` if the agent has no
    /// shell. Blocks.
    pub fn unmet_needs(&self, shell: Option<&ShellInventory>) -> Option<String> {
        match (&self.header().ok()?.needs, shell) {
            (Needs::Nothing, _) => None,
            (Needs::Unreadable(reason), _) => Some(format!("Its `needs` cannot be read: {reason}.")),
            (Needs::Shell(_), None) => Some("Missing here: a shell.".to_owned()),
            (Needs::Shell(needs), Some(shell)) => {
                let packages = needs.packages.iter().filter(|name| shell.lacks_package(name));
                let programs = needs.programs.iter().filter(|name| shell.lacks_program(name));
                let variables = needs.variables.iter().filter(|name| shell.lacks_variable(name));
                let missing: Vec<_> = packages.chain(programs).chain(variables).map(String::as_str).collect();
                (!missing.is_empty()).then(|| format!("Missing here: {}.", missing.join(", ")))
            }
        }
    }
}

/// A folder that holds category folders, and the path at which the agent sees it.
#[derive(Clone, Copy)]
struct Root<'a> {
    folder: &'a Path,
    container_path: &'a Path,
    is_personal: bool,
}

/// The shared skills folder. Like the sandbox that mounts it, it is fixed at start-up.
pub struct Skills {
    folder: PathBuf,
    container_path: PathBuf,
    headers: FileCache<Result<SkillHeader, ConfigError>>,
    sandbox: Sandbox,
    built_in: OnceLock<Vec<Skill>>,
}

impl Skills {
    pub(crate) fn new(config: &AppConfig, sandbox: Sandbox) -> Self {
        Self {
            folder: config.paths.skills.clone(),
            container_path: config.skills.container_path.as_str().into(),
            headers: FileCache::default(),
            sandbox,
            built_in: OnceLock::new(),
        }
    }

    /// Scans the disk for the skills of `config`'s user, including broken ones, and sorts them by name. A personal
    /// skill overrides shared skills with the same name. Blocks.
    pub fn discover(&self, config: &AppConfig, extensions: &ExtensionsConfig) -> Vec<Skill> {
        let mut skills = PersonalSkills::of(config).map_or_else(Vec::new, |personal| self.personal(&personal));
        let mut shared = self.shared();
        shared.retain(|skill| {
            skills
                .iter()
                .all(|personal_skill| personal_skill.name() != skill.name())
        });
        skills.extend(shared.into_iter().map(|skill| Skill {
            is_enabled: extensions.skill_is_enabled(skill.name()),
            ..skill
        }));
        skills.sort_by(|a, b| (a.name(), &a.path).cmp(&(b.name(), &b.path)));
        skills
    }

    fn personal(&self, personal: &PersonalSkills) -> Vec<Skill> {
        let root = Root {
            folder: &personal.folder,
            container_path: Path::new(personal::CONTAINER_PATH),
            is_personal: true,
        };
        let mut skills = self.search(root, SkillCategory::Custom, Path::new(SkillCategory::Custom.as_str()));
        if !skills.is_empty() {
            let skill_states = personal.skill_states().unwrap_or_else(|error| {
                tracing::warn!("treating all of a user's skills as enabled: {error}");
                Default::default()
            });
            for skill in &mut skills {
                skill.is_enabled = skill_states.get(skill.name()).is_none_or(|state| state.enabled);
            }
        }
        skills
    }

    fn shared_root<'a>(&'a self, folder: &'a Path) -> Root<'a> {
        Root {
            folder,
            container_path: &self.container_path,
            is_personal: false,
        }
    }

    fn shared(&self) -> Vec<Skill> {
        let public = self.installed_shared_in(SkillCategory::Public);
        // The built-in skills are used only if there is no `public` folder.
        let built_in = if public.is_none() { self.built_in() } else { &[] };
        let mut skills = public.unwrap_or_default();
        skills.extend(self.installed_shared_in(SkillCategory::Custom).unwrap_or_default());
        for built_in_skill in built_in {
            if skills.iter().all(|skill| skill.name() != built_in_skill.name()) {
                skills.push(built_in_skill.clone());
            }
        }
        skills
    }

    fn installed_shared(&self) -> impl Iterator<Item = Skill> {
        [SkillCategory::Public, SkillCategory::Custom]
            .into_iter()
            .filter_map(|category| self.installed_shared_in(category))
            .flatten()
    }

    /// Returns the skills in a category of the shared skills folder, or `None` if the category's folder does not exist.
    fn installed_shared_in(&self, category: SkillCategory) -> Option<Vec<Skill>> {
        let category_folder = Path::new(category.as_str());
        let is_missing = matches!(self.folder.join(category_folder).try_exists(), Ok(false));
        if is_missing {
            return None;
        }
        Some(self.search(self.shared_root(&self.folder), category, category_folder))
    }

    /// The built-in skills, which are unpacked and read when they are first needed.
    fn built_in(&self) -> &[Skill] {
        self.built_in.get_or_init(|| match built_in::unpack(&self.sandbox) {
            Ok(root) => {
                let category = SkillCategory::Public;
                let category_folder = Path::new(category.as_str());
                built_in::names()
                    .flat_map(|name| self.search(self.shared_root(&root), category, &category_folder.join(name)))
                    .collect()
            }
            Err(error) => {
                tracing::warn!("the built-in skills cannot be unpacked: {error}");
                Vec::new()
            }
        })
    }

    /// Whether the agent can open `virtual_path`. Only the skills folder is mounted, and at a different path, so a
    /// symlink works only if it is relative and stays inside that folder.
    fn agent_can_read(&self, virtual_path: &Path) -> bool {
        // Every thread sees the same skills, so the thread's id does not matter.
        self.sandbox
            .thread("any")
            .is_ok_and(|files| files.open_blocking(&virtual_path.to_string_lossy()).is_ok())
    }

    fn search(&self, root: Root<'_>, category: SkillCategory, relative: &Path) -> Vec<Skill> {
        let folder = root.folder.join(relative);
        let path = root.container_path.join(relative).join(SKILL_FILE);
        let has_own_folder = relative != Path::new(category.as_str());
        let skill = |header| Skill {
            category,
            path: path.to_string_lossy().into_owned(),
            is_personal: root.is_personal,
            is_enabled: true,
            folder: folder.clone(),
            has_own_folder,
            header,
        };
        let broken = |error: io::Error| Arc::new(Err(config_error(&path, error)));
        let parse = |text: &str| {
            SkillHeader::parse(text, &path).inspect_err(|error| tracing::warn!("a skill is left out: {error}"))
        };
        let file = folder.join(SKILL_FILE);
        let mut header = self
            .headers
            .get(&file, parse)
            .unwrap_or_else(|error| Some(broken(error)));
        let is_link = folder.is_symlink() && has_own_folder;
        if (is_link || file.is_symlink()) && !self.agent_can_read(&path) {
            header = Some(Arc::new(Err(config_error(&path, UNREACHABLE_LINK))));
        } else if is_link && header.is_none() {
            // A linked folder with no SKILL.md is not searched, because following links could loop forever.
            return Vec::new();
        }
        let mut skills = Vec::from_iter(header.map(skill));
        // A skill's subfolders are not searched for more skills, unless its SKILL.md lies directly in `public` or
        // `custom`.
        if skills.is_empty() || !has_own_folder {
            match subfolders(&folder) {
                Ok(names) => skills.extend(
                    names
                        .iter()
                        .flat_map(|name| self.search(root, category, &relative.join(name))),
                ),
                Err(error) => skills = vec![skill(broken(error))],
            }
        }
        skills
    }
}

/// The names of the subfolders of `folder`, and of the links that may lead to a folder. Hidden names are left out.
fn subfolders(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut names = Vec::new();
    for entry in if_present(fs::read_dir(folder))?.into_iter().flatten() {
        let entry = entry?;
        let kind = entry.file_type()?;
        let may_be_folder = kind.is_dir() || (kind.is_symlink() && !entry.path().is_file());
        if may_be_folder && !entry.file_name().as_encoded_bytes().starts_with(b".") {
            names.push(entry.file_name().into());
        }
    }
    Ok(names)
}

#[cfg(test)]
mod tests {
    use antler_config::Environment;

    use super::*;
    use crate::Services;

    fn discover(files: &[(&str, &str)]) -> Vec<Skill> {
        let root = tempfile::tempdir().unwrap();
        for (folder, text) in files {
            fs::create_dir_all(root.path().join(folder)).unwrap();
            fs::write(root.path().join(folder).join(SKILL_FILE), text).unwrap();
        }
        let config = AppConfig::from_yaml("skills: {path: .}", Environment::empty(root.path())).unwrap();
        Services::new(&config)
            .skills()
            .discover(&config, &ExtensionsConfig::default())
    }

    #[test]
    fn skills_are_found_at_any_depth_and_sorted_by_name() {
        let skills = discover(&[
            (
                "public/zinc",
                "\u{feff}---\r\nname: zinc\r\ndescription: >\r\n  Two: lines\r\n  as one\r\n---\r\nBody",
            ),
            ("custom/crafts/paper", "---\nname: origami\ndescription: Folds\n---"),
            ("custom/.trash/old", "---\nname: old\ndescription: Gone\n---"),
        ]);
        let found: Vec<_> = skills
            .iter()
            .map(|skill| (&*skill.path, &*skill.header().unwrap().description))
            .collect();
        let (paper, zinc) = (
            "/mnt/skills/custom/crafts/paper/SKILL.md",
            "/mnt/skills/public/zinc/SKILL.md",
        );
        assert_eq!(found, [(paper, "Folds"), (zinc, "Two: lines as one")]);
    }

    #[test]
    fn a_skill_file_in_a_category_folder_does_not_hide_other_skills() {
        let skills = discover(&[
            ("public", "---\nname: stray\ndescription: Unpacked here\n---"),
            ("public/oak", "---\nname: oak\ndescription: Fine\n---"),
            ("public/oak/sample", "---\nname: sample\ndescription: Material\n---"),
        ]);
        assert_eq!(Vec::from_iter(skills.iter().map(Skill::name)), ["oak", "stray"]);
    }

    #[test]
    fn a_broken_skill_is_listed_with_its_error_and_does_not_affect_others() {
        for (text, reason) in [
            ("---\nname: bad\ndescription: a: b\n---", "SKILL.md:3"),
            ("---\nname: bad\n---", "description"),
            ("---\nname: bad\ndescription: never closed", "front matter"),
        ] {
            let skills = discover(&[
                ("public/bad", text),
                ("public/good", "---\nname: good\ndescription: Fine\n---"),
            ]);
            let error = skills[0].header().unwrap_err().to_string();
            assert!(error.contains(reason), "{error}");
            assert_eq!(skills[1].header().unwrap().name, "good");
        }
    }
}
