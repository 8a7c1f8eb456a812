//! Runs one command to completion, on any provider.

use std::io;
use std::pin::pin;
use std::time::Duration;

use super::output::{CommandProgress, OutputRecorder};
use super::pool::SessionLease;
use super::provider::{Spawned, sandbox_ended};
use super::spec::Spec;
use super::{Exit, ShellError, ShellOptions};
use crate::Workspace;

/// How long output may take to arrive once all processes have been killed.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(1);

/// A command that has been started. Dropping this kills it.
pub(super) struct RunningCommand {
    spawned: Spawned,
    pub(super) recorder: OutputRecorder,
    lease: SessionLease,
}

impl RunningCommand {
    pub(super) async fn start(
        workspace: &Workspace,
        command: &str,
        options: &ShellOptions,
    ) -> Result<Self, ShellError> {
        match Self::try_start(workspace, command, options).await {
            // A sandbox can end unnoticed between two commands, for example when a command kills the sandbox's own
            // shell.
            Err(ShellError::Io(error)) if error.kind() == sandbox_ended().kind() => {
                Self::try_start(workspace, command, options).await
            }
            started => started,
        }
    }

    async fn try_start(workspace: &Workspace, command: &str, options: &ShellOptions) -> Result<Self, ShellError> {
        let prepare = {
            let workspace = workspace.clone();
            let options = options.clone();
            move || Spec::prepare(&workspace, &options)
        };
        let spec = tokio::task::spawn_blocking(prepare).await.map_err(io::Error::from)??;
        let pool = &workspace.sandbox.shells().pool;
        let lease = pool.acquire(&workspace.folder, spec, options.idle_timeout);
        let proxy_refusals = lease.session.refusals.clone();
        let spawned = lease.session.instance().await?.spawn(command).await;
        if spawned
            .as_ref()
            .is_err_and(|error| error.kind() == sandbox_ended().kind())
        {
            pool.discard(&lease.session);
        }
        Ok(Self {
            spawned: spawned?,
            recorder: OutputRecorder::new(workspace.clone(), options.max_output_chars, proxy_refusals),
            lease,
        })
    }

    pub(super) fn progress(&self) -> CommandProgress {
        self.recorder.progress.clone()
    }

    /// Records the output until the command's shell exits, `timeout` passes or `stop` completes. Then kills whatever
    /// the command left running.
    pub(super) async fn run_to_end(self, timeout: Duration, stop: impl Future<Output = ()>) -> io::Result<Exit> {
        let progress = self.progress();
        let Self {
            spawned: Spawned { mut process, output },
            mut recorder,
            lease,
        } = self;
        let mut record = pin!(recorder.record(output));
        let mut finish = pin!(async {
            let exit = tokio::select! {
                biased;
                reason = lease.session.wait_until_ending() => reason,
                exit = process.wait() => exit?,
                () = tokio::time::sleep(timeout) => Exit::TimedOut,
                () = stop => Exit::Stopped,
            };
            let had_processes = process.kill().await;
            if had_processes && matches!(exit, Exit::Code(_)) {
                progress.set_killed_leftovers();
            }
            Ok(exit)
        });
        tokio::select! {
            recorded = &mut record => recorded.and(finish.await),
            exit = &mut finish => {
                // If commands run unconfined, a process may survive `kill` and keep the output pipe open, so this wait
                // has a timeout.
                if let Ok(recorded) = tokio::time::timeout(DRAIN_TIMEOUT, record).await {
                    recorded?;
                }
                exit
            }
        }
    }
}
