//! Records a command's output: its start and its end are kept in memory, and long output is also saved to a file in the
//! workspace.

use std::io::{self, ErrorKind, Write};
use std::sync::Arc;

use cap_std::fs::OpenOptions;
use tokio::fs::File;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::sync::watch;
use uuid::Uuid;

use super::Exit;
use super::capture::{Capture, Captured};
use crate::proxy::Refusals;
use crate::{USER_DATA, Workspace};

/// How much of a command's output its file holds.
pub const MAX_SAVED_BYTES: usize = 64 << 20;
/// The folder for output files, relative to [`USER_DATA`].
const FOLDER: &str = "workspace/.tool-results";
const READ_BUFFER_BYTES: usize = 64 << 10;

/// What a command has printed, with the warnings that its caller should report.
#[derive(Debug, Default)]
pub struct Output {
    pub text: Captured,
    pub file: OutputFile,
    /// Whether the command's shell exited while other processes that it started were still running. They have been
    /// killed.
    pub killed_leftovers: bool,
    /// Why the proxy refused connections from the thread's sandbox since the last output was taken.
    pub refusals: Vec<String>,
}

/// The file that holds a command's output. The paths are virtual paths.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum OutputFile {
    /// The output is too short to need a file.
    #[default]
    None,
    Complete(String),
    /// The file holds only the first [`MAX_SAVED_BYTES`].
    Truncated(String),
    /// Why the file could not be written.
    Failed(String),
}

/// The state of a command, which its [`OutputRecorder`] writes and its caller reads.
#[derive(Debug, Clone)]
pub(super) struct CommandProgress {
    state: watch::Sender<State>,
    refusals: Arc<Refusals>,
}

#[derive(Debug)]
struct State {
    unread: Capture,
    file: OutputFile,
    killed_leftovers: bool,
    exit: Option<Exit>,
}

impl CommandProgress {
    /// Returns the output that has not been taken before.
    pub(super) fn take_output(&self) -> Output {
        let mut output = Output {
            refusals: self.refusals.take(),
            ..Output::default()
        };
        self.state.send_modify(|state| {
            output.text = state.unread.take();
            output.file = state.file.clone();
            output.killed_leftovers = std::mem::take(&mut state.killed_leftovers);
        });
        output
    }

    pub(super) fn file(&self) -> OutputFile {
        self.state.borrow().file.clone()
    }

    pub(super) fn exit(&self) -> Option<Exit> {
        self.state.borrow().exit
    }

    pub(super) fn set_killed_leftovers(&self) {
        self.state.send_modify(|state| state.killed_leftovers = true);
    }

    pub(super) fn finish(&self, exit: Exit) {
        self.state.send_modify(|state| state.exit = Some(exit));
    }

    pub(super) async fn wait_for_exit(&self) {
        self.wait_for(|state| state.exit.is_some()).await;
    }

    pub(super) async fn wait_for_output_or_exit(&self) {
        self.wait_for(|state| state.exit.is_some() || !state.unread.is_empty())
            .await;
    }

    async fn wait_for(&self, condition: impl FnMut(&State) -> bool) {
        // This cannot fail, because `self` holds a sender.
        let _ = self.state.subscribe().wait_for(condition).await;
    }

    fn set_file(&self, file: OutputFile) {
        self.state.send_modify(|state| state.file = file);
    }
}

pub(super) struct OutputRecorder {
    pub(super) progress: CommandProgress,
    workspace: Workspace,
    /// Output of up to this many bytes gets no file.
    max_unsaved_bytes: usize,
    destination: Destination,
}

enum Destination {
    /// All of the output so far, which is still too short for a file.
    Memory(Vec<u8>),
    File {
        file: File,
        path: String,
        remaining_bytes: usize,
    },
    /// Further output is not saved, because the file is full or cannot be written.
    Discard,
}

impl OutputRecorder {
    pub(super) fn new(workspace: Workspace, max_chars: usize, refusals: Arc<Refusals>) -> Self {
        let state = State {
            // The start and the end of the output each keep more than `max_chars / 2` characters, even if every
            // character takes four bytes.
            unread: Capture::new((max_chars / 2 + 1) * char::MAX_LEN_UTF8),
            file: OutputFile::None,
            killed_leftovers: false,
            exit: None,
        };
        Self {
            progress: CommandProgress {
                state: watch::Sender::new(state),
                refusals,
            },
            workspace,
            // A character takes at least one byte, so any output of more than `max_chars` characters gets a file.
            max_unsaved_bytes: max_chars,
            destination: Destination::Memory(Vec::new()),
        }
    }

    /// Reads `source` to its end.
    pub(super) async fn record(&mut self, mut source: impl AsyncRead + Unpin) -> io::Result<()> {
        let mut buffer = Vec::with_capacity(READ_BUFFER_BYTES);
        while source.read_buf(&mut buffer).await? > 0 {
            // The file is written first, so that it holds whatever a reader has been shown.
            match &mut self.destination {
                Destination::Memory(unsaved) => {
                    unsaved.extend(&buffer);
                    if unsaved.len() > self.max_unsaved_bytes {
                        self.start_saving().await;
                    }
                }
                _ => self.save(&buffer).await,
            }
            self.progress.state.send_modify(|state| state.unread.push(&buffer));
            buffer.clear();
        }
        Ok(())
    }

    /// Creates the file, and moves the output so far into it.
    pub(super) async fn start_saving(&mut self) {
        let Destination::Memory(unsaved) = std::mem::replace(&mut self.destination, Destination::Discard) else {
            return;
        };
        let name = format!("bash-{:08x}.txt", Uuid::new_v4().as_fields().0);
        let path = format!("{USER_DATA}/{FOLDER}/{name}");
        let create = move |workspace: &Workspace, _: &str| Ok(create_file(workspace, &name)?);
        match self.workspace.blocking(&path, create).await {
            Ok(file) => {
                self.progress.set_file(OutputFile::Complete(path.clone()));
                self.destination = Destination::File {
                    file: file.into(),
                    path,
                    remaining_bytes: MAX_SAVED_BYTES,
                };
                self.save(&unsaved).await;
            }
            Err(error) => self.progress.set_file(OutputFile::Failed(error.kind.to_string())),
        }
    }

    async fn save(&mut self, bytes: &[u8]) {
        let Destination::File {
            file,
            path,
            remaining_bytes,
        } = &mut self.destination
        else {
            return;
        };
        let fitting = &bytes[..bytes.len().min(*remaining_bytes)];
        *remaining_bytes -= fitting.len();
        let outcome = match file.write_all(fitting).await.and(file.flush().await) {
            Ok(()) if fitting.len() == bytes.len() => return,
            Ok(()) => OutputFile::Truncated(path.clone()),
            Err(error) => OutputFile::Failed(format!("cannot be written: {error}")),
        };
        self.progress.set_file(outcome);
        self.destination = Destination::Discard;
    }
}

fn create_file(workspace: &Workspace, name: &str) -> io::Result<std::fs::File> {
    let user_data = workspace.create_folders()?;
    user_data.create_dir_all(FOLDER)?;
    let folder = user_data.open_dir(FOLDER)?;
    let create = |name| folder.open_with(name, OpenOptions::new().write(true).create_new(true));
    // The workspace may be a repository, whose `git add -A` must not take these files.
    match create(".gitignore") {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
        created => created?.write_all(b"*\n")?,
    }
    Ok(create(name)?.into_std())
}
