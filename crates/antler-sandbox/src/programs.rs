//! Finds programs in the folders of a `PATH`. All I/O is blocking.

use std::ffi::OsStr;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

/// Finds the first executable called `name`, which may also be an absolute path. Relative folders are skipped, because
/// commands do not run in the server's working directory.
pub(crate) fn find(name: &str, search_path: &OsStr) -> Option<PathBuf> {
    std::env::split_paths(search_path)
        .map(|folder| folder.join(name))
        .find(|program| program.is_absolute() && is_executable(program))
}

pub(crate) fn is_executable(path: &Path) -> bool {
    path.metadata()
        .is_ok_and(|metadata| metadata.is_file() && metadata.permissions().mode() & 0o111 != 0)
}

#[cfg(test)]
mod tests {
    use std::fs::{self, Permissions};

    use super::*;

    #[test]
    fn a_file_that_is_not_executable_does_not_hide_a_later_program() {
        let folders = [0o644, 0o755].map(|mode| {
            let folder = tempfile::tempdir().unwrap();
            let file = folder.path().join("tool");
            fs::write(&file, "").unwrap();
            fs::set_permissions(&file, Permissions::from_mode(mode)).unwrap();
            folder
        });
        let search_path = std::env::join_paths([folders[0].path(), folders[1].path()]).unwrap();
        assert_eq!(find("tool", &search_path), Some(folders[1].path().join("tool")));
    }

    #[test]
    fn a_relative_folder_is_skipped() {
        let to_root = "../".repeat(std::env::current_dir().unwrap().components().count());
        let relative = Path::new(&to_root).join("bin");
        assert!(is_executable(&relative.join("sh")));
        assert_eq!(find("sh", relative.as_os_str()), None);
    }
}
