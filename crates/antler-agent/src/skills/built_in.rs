//! The skills that come with the binary. File tools and the shell need them as real files.

use std::io::Write;
use std::path::PathBuf;
use std::{fs, io};

use antler_sandbox::Sandbox;
use tempfile::NamedTempFile;

use crate::files::if_present;

macro_rules! embed {
    ($($path:literal),* $(,)?) => {
        &[$(($path, include_str!(concat!("../../../../config/skills/public/", $path)))),*]
    };
}

const FILES: &[(&str, &str)] = embed![
    "bootstrap/SKILL.md",
    "charts/SKILL.md",
    "charts/scripts/chartkit.py",
    "data-analysis/SKILL.md",
    "data-analysis/scripts/query.py",
    "reports/SKILL.md",
    "reports/scripts/preview.py",
    "reports/scripts/report.py",
    "reports/scripts/report_blocks.py",
    "reports/scripts/report_fonts.py",
    "reports/scripts/report_pdf.py",
    "reports/scripts/report_word.py",
    "research/SKILL.md",
    "skill-authoring/SKILL.md",
    "skill-authoring/scripts/pack.py",
    "slides/SKILL.md",
    "slides/scripts/deckkit.py",
    "spreadsheets/SKILL.md",
    "spreadsheets/scripts/recalculate.py",
    "spreadsheets/scripts/sheetkit.py",
    "web-apps/SKILL.md",
];

pub(super) fn names() -> impl Iterator<Item = &'static str> {
    FILES.iter().filter_map(|(path, _)| path.strip_suffix("/SKILL.md"))
}

/// Writes the files that are missing or differ, and returns the folder that holds their `public` folder. Blocks.
pub(super) fn unpack(sandbox: &Sandbox) -> io::Result<PathBuf> {
    let root = sandbox.create_built_in_skills_folder()?;
    let public = root.join("public");
    for (path, text) in FILES {
        let path = public.join(path);
        if if_present(fs::read(&path))?.is_none_or(|found| found != text.as_bytes()) {
            fs::create_dir_all(path.parent().unwrap_or(&public))?;
            // The file is replaced atomically, because another process may be reading it.
            let mut staged = NamedTempFile::new_in(&public)?;
            staged.write_all(text.as_bytes())?;
            staged.persist(&path)?;
        }
    }
    Ok(root)
}
