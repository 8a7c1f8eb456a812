//! Commands that keep running after the call that started them.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use antler_protocol::{Timestamp, text};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::output::CommandProgress;
use super::slots::{self, CommandSlots};
use super::{Exit, Output, OutputFile, Shell, ShellError, ShellOptions};

/// How many ended commands are remembered, per thread and in total.
const MAX_ENDED_PER_THREAD: usize = 16;
const MAX_ENDED: usize = 256;
const MAX_SUMMARY_CHARS: usize = 200;

/// The background commands of all threads.
#[derive(Debug)]
pub(super) struct BackgroundCommands {
    /// Background commands have their own slots, because ordinary commands would otherwise wait for servers that never
    /// end.
    slots: CommandSlots,
    /// The running and recently ended commands, oldest first.
    commands: Mutex<Vec<Arc<BackgroundCommand>>>,
}

/// A command that runs in the background, or that did so recently.
#[derive(Debug)]
pub struct BackgroundCommand {
    /// The id is random, so that an id from before a restart never names another command.
    pub id: String,
    /// The start of the command's text.
    pub summary: String,
    pub started_at: Timestamp,
    /// How long the command may run.
    pub lifetime: Duration,
    thread_folder: PathBuf,
    progress: CommandProgress,
    stop: CancellationToken,
}

impl BackgroundCommand {
    /// How the command ended, or `None` while it runs.
    pub fn exit(&self) -> Option<Exit> {
        self.progress.exit()
    }

    pub fn output_file(&self) -> OutputFile {
        self.progress.file()
    }

    /// Returns what the command has printed since the last call.
    pub fn take_output(&self) -> Output {
        self.progress.take_output()
    }

    pub async fn wait_for_exit(&self) {
        self.progress.wait_for_exit().await;
    }

    /// Waits until there is output to take, or the command has ended.
    pub async fn wait_for_output(&self) {
        self.progress.wait_for_output_or_exit().await;
    }

    /// Kills the command's processes, and waits until they are gone.
    pub async fn stop(&self) {
        self.stop.cancel();
        self.wait_for_exit().await;
    }

    fn belongs_to(&self, thread_folder: &Path) -> bool {
        self.thread_folder == thread_folder
    }
}

impl Shell {
    /// Starts a command that runs until it exits or is stopped, its `lifetime` is over, or its sandbox ends.
    pub async fn start_in_background(
        &self,
        command: &str,
        lifetime: Duration,
        options: &ShellOptions,
    ) -> Result<Arc<BackgroundCommand>, ShellError> {
        let shells = self.shells();
        let slot = shells.background.slots.try_acquire(&self.workspace.folder)?;
        let mut running = self.start(command, options).await?;
        running.recorder.start_saving().await;
        let random_24_bits = Uuid::new_v4().as_fields().0 >> 8;
        let background = Arc::new(BackgroundCommand {
            id: format!("bg-{random_24_bits:06x}"),
            summary: text::head(command.trim(), MAX_SUMMARY_CHARS).to_owned(),
            started_at: Timestamp::now(),
            lifetime,
            thread_folder: self.workspace.folder.clone(),
            progress: running.progress(),
            stop: CancellationToken::new(),
        });
        shells.background.add(background.clone());
        let stop = background.stop.clone().cancelled_owned();
        let progress = running.progress();
        shells.pool.tasks.spawn(async move {
            let exit = running.run_to_end(lifetime, stop).await.unwrap_or_else(|error| {
                tracing::warn!(%error, "a background command was lost");
                Exit::SandboxEnded
            });
            drop(slot);
            progress.finish(exit);
        });
        Ok(background)
    }

    /// The thread's running and recently ended background commands in this process, oldest first.
    pub fn background_commands(&self) -> Vec<Arc<BackgroundCommand>> {
        let commands = self.shells().background.commands.lock();
        let thread_commands = commands
            .iter()
            .filter(|command| command.belongs_to(&self.workspace.folder));
        thread_commands.cloned().collect()
    }

    pub fn background_command(&self, id: &str) -> Option<Arc<BackgroundCommand>> {
        self.background_commands().into_iter().find(|command| command.id == id)
    }
}

impl BackgroundCommands {
    pub(super) fn new() -> Self {
        Self {
            slots: CommandSlots::new(slots::BACKGROUND),
            commands: Mutex::default(),
        }
    }

    pub(super) fn forget(&self, thread_folder: &Path) {
        self.commands
            .lock()
            .retain(|command| !command.belongs_to(thread_folder));
    }

    fn add(&self, command: Arc<BackgroundCommand>) {
        let mut commands = self.commands.lock();
        forget_oldest_ended(&mut commands, MAX_ENDED_PER_THREAD, |other| {
            other.belongs_to(&command.thread_folder)
        });
        forget_oldest_ended(&mut commands, MAX_ENDED, |_| true);
        commands.push(command);
    }
}

/// Removes the oldest ended commands that satisfy `in_scope`, so that at most `max_ended` of them remain.
fn forget_oldest_ended(
    commands: &mut Vec<Arc<BackgroundCommand>>,
    max_ended: usize,
    in_scope: impl Fn(&BackgroundCommand) -> bool,
) {
    let is_candidate = |command: &BackgroundCommand| in_scope(command) && command.exit().is_some();
    let ended = commands.iter().filter(|command| is_candidate(command)).count();
    let oldest = commands.extract_if(.., |command| is_candidate(command));
    oldest.take(ended.saturating_sub(max_ended)).for_each(drop);
}
