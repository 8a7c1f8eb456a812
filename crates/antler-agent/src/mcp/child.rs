//! An MCP server that runs as a child process, and talks over its standard input and output.

use std::process::Stdio;
use std::time::Duration;

use antler_config::{Environment, McpCommand};
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::process::{ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;

use super::error::Failure;

/// The environment variables that a server inherits. The official MCP clients pass on the same ones.
const INHERITED_VARIABLES: [&str; 6] = ["HOME", "LOGNAME", "PATH", "SHELL", "TERM", "USER"];
const EXIT_TIMEOUT: Duration = Duration::from_secs(1);
const STDERR_TAIL_LINES: usize = 8;
const MAX_LINE_BYTES: u64 = 4096;

pub(super) struct Child {
    process: tokio::process::Child,
    group: ProcessGroup,
    stderr_tail: AbortOnDropHandle<String>,
}

/// Launchers such as `npx` start the real server as their own child, so signals go to the whole group.
struct ProcessGroup(Option<Pid>);

impl Child {
    pub(super) fn spawn(config: &McpCommand, env: &Environment) -> Result<(Self, (ChildStdout, ChildStdin)), Failure> {
        let mut command = Command::new(&config.program);
        let folder = env.resolve(config.cwd.clone().unwrap_or_default());
        if !folder.is_dir() {
            return Err(Failure(format!("its `cwd`, {}, is not a folder", folder.display())));
        }
        command.args(&config.args).current_dir(folder).process_group(0);
        command.env_clear().envs(
            INHERITED_VARIABLES
                .iter()
                .filter_map(|name| Some((name, env.get(name)?))),
        );
        command.envs(config.env.iter().map(|(name, value)| (name, value.expose())));
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        #[cfg(target_os = "linux")]
        terminate_with_parent(&mut command);

        let mut process = command
            .spawn()
            .map_err(|error| Failure(format!("its command cannot be started: {error}")))?;
        let group = ProcessGroup(process.id().and_then(|id| Pid::from_raw(id.cast_signed())));
        let stdout = process.stdout.take().expect("stdout is piped");
        let stdin = process.stdin.take().expect("stdin is piped");
        let stderr = process.stderr.take().expect("stderr is piped");
        Ok((
            Self {
                process,
                group,
                stderr_tail: AbortOnDropHandle::new(tokio::spawn(read_stderr_tail(stderr))),
            },
            (stdout, stdin),
        ))
    }

    /// Stops the process, whose stdin should already be closed. Returns its exit status and last stderr lines, as text.
    pub(super) async fn stop(mut self) -> String {
        let exit = timeout(EXIT_TIMEOUT, self.process.wait()).await;
        if exit.is_err() {
            self.group.signal(Signal::TERM);
            timeout(EXIT_TIMEOUT, self.process.wait()).await.ok();
        }
        drop(self.group);
        let mut description = String::new();
        if let Ok(Ok(status)) = exit {
            description += &format!("; the program ended ({status})");
        }
        if let Ok(Ok(tail)) = timeout(EXIT_TIMEOUT, self.stderr_tail).await
            && !tail.is_empty()
        {
            description += &format!("; it last wrote: {tail}");
        }
        description
    }
}

impl ProcessGroup {
    fn signal(&self, signal: Signal) {
        if let Some(leader) = self.0
            && let Err(error) = kill_process_group(leader, signal)
        {
            tracing::debug!(%error, "an MCP server's processes have ended already");
        }
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        self.signal(Signal::KILL);
    }
}

/// Terminates the child process if Antler is killed. Linux sends the signal when the spawning thread exits, so that
/// thread must live as long as Antler does.
#[cfg(target_os = "linux")]
fn terminate_with_parent(command: &mut Command) {
    // SAFETY: between fork and exec, this makes one system call. It neither allocates nor locks.
    #[expect(unsafe_code)]
    unsafe {
        command.pre_exec(|| Ok(rustix::process::set_parent_process_death_signal(Some(Signal::TERM))?))
    };
}

/// Returns the last lines of standard error. It reads to the end, since a program blocks once its pipe is full.
async fn read_stderr_tail(stderr: ChildStderr) -> String {
    let mut reader = BufReader::new(stderr);
    let mut line = Vec::new();
    let mut lines = Vec::new();
    while let Ok(1..) = (&mut reader).take(MAX_LINE_BYTES).read_until(b'\n', &mut line).await {
        if lines.len() == STDERR_TAIL_LINES {
            lines.remove(0);
        }
        lines.push(String::from_utf8_lossy(&line).into_owned());
        line.clear();
    }
    lines.concat().trim().to_owned()
}
