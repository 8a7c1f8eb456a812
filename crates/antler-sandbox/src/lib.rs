//! A thread's folders, confined file access and the confined shell.
//!
//! A process has one [`Sandbox`]. [`Sandbox::thread`] returns a [`Workspace`], whose methods take virtual paths: the
//! paths that the agent sees (`/mnt/user-data/...`, `/mnt/skills/...`). They never expose host paths.
//! [`Workspace::shell`] returns the [`Shell`] that runs commands in those folders.

mod encoding;
mod error;
mod grep;
mod inventory;
mod lifecycle;
mod locate;
mod lookalike;
mod markdown_copies;
mod orphans;
mod path_pattern;
mod programs;
mod proxy;
mod read;
mod sandbox;
mod search;
mod shell;
mod skills;
mod skipped;
mod staged_file;
mod temp_file;
mod thread;
mod toolbox;
mod uploads;
mod walk;
mod write;

pub use encoding::{TextEncoding, UnknownEncoding};
pub use error::{FileError, FileErrorKind, InvalidThreadId};
pub use grep::{GrepQuery, GrepSearch, LineMatch};
pub use inventory::{FolderEntry, FolderListing};
pub use read::{Excerpt, ExcerptEnd, OpenFile};
pub use sandbox::{Mount, Sandbox, SandboxOptions};
pub use search::{Found, SearchError};
pub use shell::{
    BackgroundCommand, Captured, CommandSlot, Confinement, ConnectionSlot, Containers, Exit, Finished, MAX_SAVED_BYTES,
    Output, OutputFile, PortStream, Shell, ShellError, ShellOptions,
};
pub use skipped::{SkipReason, Skipped};
pub use thread::{OUTPUTS, UPLOADS, USER_DATA, WORKSPACE, Workspace};
pub use toolbox::{Packages, Toolbox, ToolboxError, ToolboxStatus};
pub use uploads::{StagedUpload, Upload, UploadName};
