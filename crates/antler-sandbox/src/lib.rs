//! A thread's folders, confined file access and the confined shell.
//!
//! A process has one [`Sandbox`]. [`Sandbox::thread`] returns a [`ThreadFiles`], whose methods take virtual paths: the
//! paths that the agent sees (`/mnt/user-data/...`, `/mnt/skills/...`). They never expose host paths.

mod error;
mod lifecycle;
mod locate;
mod markdown_copies;
mod read;
mod sandbox;
mod search;
mod shell;
mod skills;
mod staged_file;
mod temp_file;
mod thread;
mod uploads;
mod walk;
mod write;

pub use error::{FileError, FileErrorKind, InvalidThreadId};
pub use read::{Excerpt, ExcerptEnd, OpenFile};
pub use sandbox::{Mount, Sandbox, SandboxOptions};
pub use search::{Found, GrepQuery, LineMatch, PatternError, SearchError};
pub use shell::{Captured, Confinement, Exit, ShellError, ShellOptions, ShellOutput};
pub use thread::{OUTPUTS, ThreadFiles, UPLOADS, USER_DATA, WORKSPACE};
pub use uploads::{StagedUpload, Upload, UploadName};
