//! The file that receives an upload before it is linked into the uploads folder.

use std::fs::File;
use std::io;

use cap_std::fs::Dir;

use crate::temp_file::TempFile;

#[derive(Debug)]
pub(crate) enum StagedFile {
    /// The file has no name (`O_TMPFILE`), so the kernel frees it even if the process is killed.
    #[cfg(target_os = "linux")]
    Unnamed,
    /// The fallback for file systems without `O_TMPFILE`, such as NFS. If the process is killed, the file remains until
    /// its thread is deleted.
    Named(TempFile),
}

impl StagedFile {
    /// Creates an empty file, open for reading and writing, on the file system of `dir`.
    pub(crate) fn create(dir: Dir) -> io::Result<(Self, File)> {
        #[cfg(target_os = "linux")]
        {
            use rustix::fs::{Mode, OFlags, openat};
            use rustix::io::Errno;

            match openat(
                &dir,
                ".",
                OFlags::TMPFILE | OFlags::RDWR | OFlags::CLOEXEC,
                Mode::from_raw_mode(0o666),
            ) {
                Ok(file) => return Ok((Self::Unnamed, file.into())),
                // The file system or the kernel does not support `O_TMPFILE`.
                Err(Errno::OPNOTSUPP | Errno::ISDIR) => {}
                Err(error) => return Err(error.into()),
            }
        }
        let (temp_file, file) = TempFile::create(dir)?;
        Ok((Self::Named(temp_file), file))
    }

    /// Gives `file`, which [`create`](Self::create) returned, a name in `dir`. Fails if that name exists.
    #[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
    pub(crate) fn link(&self, file: &File, dir: &Dir, name: &str) -> io::Result<()> {
        match self {
            #[cfg(target_os = "linux")]
            Self::Unnamed => {
                use std::os::fd::AsRawFd;

                use rustix::fs::{AtFlags, CWD, linkat};

                // Linking by descriptor (`AT_EMPTY_PATH`) needs a capability, but linking through /proc does not.
                Ok(linkat(
                    CWD,
                    format!("/proc/self/fd/{}", file.as_raw_fd()),
                    dir,
                    name,
                    AtFlags::SYMLINK_FOLLOW,
                )?)
            }
            Self::Named(temp_file) => temp_file.dir.hard_link(&temp_file.name, dir, name),
        }
    }
}
