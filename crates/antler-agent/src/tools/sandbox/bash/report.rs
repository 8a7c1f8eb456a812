//! Describes what commands printed and how they ended, for the model.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use antler_config::SandboxConfig;
use antler_graph::ToolOutput;
use antler_protocol::{ToolStatus, text};
use antler_sandbox::{BackgroundCommand, Captured, Exit, Finished, MAX_SAVED_BYTES, Output, OutputFile};

use crate::state::BACKGROUND_COMMANDS;

const KILLED_LEFTOVERS: &str = "[The processes that this command left running were killed. To keep one, run it with \
    `background: true`, and without `&`.]";

/// Formats the results of commands. It holds the sandbox's limits, to truncate output and to name a limit that was
/// exceeded.
pub(crate) struct Reporter {
    max_chars: usize,
    max_processes: usize,
    max_memory_bytes: u64,
}

impl Reporter {
    pub(crate) fn new(config: &SandboxConfig) -> Self {
        Self {
            max_chars: config.bash_output_max_chars,
            max_processes: config.max_processes,
            max_memory_bytes: config.max_memory_bytes,
        }
    }

    pub(super) fn foreground(&self, Finished { output, exit }: Finished, timeout: Duration) -> ToolOutput {
        let printed = self.format_output(output);
        let text = match exit {
            Exit::Code(0) if printed.is_empty() => "(no output)".to_owned(),
            Exit::Code(0) => printed,
            Exit::Code(code) => format!("{printed}\nExit Code: {code}"),
            _ if printed.is_empty() => format!("Error: the command {}.", self.describe_exit(exit, timeout)),
            _ => format!(
                "Error: the command {}. Its output until then:\n{printed}",
                self.describe_exit(exit, timeout)
            ),
        };
        with_status(text, Some(exit))
    }

    /// The state of a background command, and the output that has not been reported yet.
    pub(super) fn background(&self, command: &BackgroundCommand) -> ToolOutput {
        // The exit is read first, so that the report of a finished command includes all of the output.
        let exit = command.exit();
        let heading = format!(
            "Background command {} {}. {}",
            command.id,
            self.describe_state(command, exit),
            describe_file(&command.output_file())
        );
        let text = match self.format_output(command.take_output()) {
            printed if printed.is_empty() => format!("{heading}\n(no new output)"),
            printed => format!("{heading}\n{printed}"),
        };
        let is_running = BTreeMap::from([(command.id.clone(), exit.is_none())]);
        with_status(text, exit).writing(BACKGROUND_COMMANDS.write(&is_running))
    }

    pub(super) fn list(&self, commands: &[Arc<BackgroundCommand>]) -> String {
        if commands.is_empty() {
            return "This thread has no background commands.".to_owned();
        }
        let lines: Vec<_> = commands.iter().map(|command| self.summary_line(command)).collect();
        lines.join("\n")
    }

    pub(crate) fn summary_line(&self, command: &BackgroundCommand) -> String {
        let state = self.describe_state(command, command.exit());
        format!("- {} {state}: {}", command.id, command.summary.replace('\n', " "))
    }

    fn describe_state(&self, command: &BackgroundCommand, exit: Option<Exit>) -> String {
        match exit {
            Some(exit) => self.describe_exit(exit, command.lifetime),
            None => format!("is running, for at most {} seconds", command.lifetime.as_secs_f64()),
        }
    }

    fn describe_exit(&self, exit: Exit, timeout: Duration) -> String {
        match exit {
            Exit::Code(code) => format!("exited with code {code}"),
            Exit::TimedOut => format!("timed out after {} seconds and was killed", timeout.as_secs_f64()),
            Exit::TooManyProcesses => format!("ran more than {} processes at once and was killed", self.max_processes),
            Exit::OutOfMemory => format!(
                "used more than {} MiB of memory and was killed",
                self.max_memory_bytes >> 20
            ),
            Exit::Stopped => "was stopped".to_owned(),
            Exit::SettingsChanged => "was killed, because the sandbox restarted with new settings".to_owned(),
            Exit::SandboxEnded => "was killed, because its sandbox ended".to_owned(),
        }
    }

    /// Formats the output, followed by notes about refused connections and killed leftover processes.
    fn format_output(&self, output: Output) -> String {
        let mut printed = self.truncate_middle(output.text, &output.file);
        let refusals = output
            .refusals
            .iter()
            .map(|refusal| format!("[Connection refused: {refusal}.]"));
        let leftovers_note = output.killed_leftovers.then(|| KILLED_LEFTOVERS.to_owned());
        for note in refusals.chain(leftovers_note) {
            if !printed.is_empty() && !printed.ends_with('\n') {
                printed.push('\n');
            }
            printed += &note;
        }
        printed
    }

    fn truncate_middle(&self, captured: Captured, file: &OutputFile) -> String {
        let printed = captured.head + &captured.tail;
        let fits = text::head(&printed, self.max_chars).len() == printed.len();
        if fits {
            return printed;
        }
        // `Captured` holds more of the start and the end than is shown here, so the bytes that it has already omitted
        // always lie in the part that is cut.
        let head = text::head(&printed, self.max_chars / 2);
        let tail = text::tail(&printed, self.max_chars / 2);
        let cut = captured.omitted_bytes + (printed.len() - head.len() - tail.len()) as u64;
        let file = describe_file(file);
        format!("{head}\n[Output truncated: {cut} bytes are left out here. {file}]\n{tail}")
    }
}

fn describe_file(file: &OutputFile) -> String {
    match file {
        OutputFile::None => String::new(),
        OutputFile::Complete(path) => format!("The whole output is in {path}"),
        OutputFile::Truncated(path) => format!("The first {} MiB of output are in {path}", MAX_SAVED_BYTES >> 20),
        OutputFile::Failed(reason) => format!("The file for the whole output {reason}"),
    }
}

fn with_status(text: String, exit: Option<Exit>) -> ToolOutput {
    let status = match exit {
        None | Some(Exit::Code(0) | Exit::Stopped) => ToolStatus::Success,
        Some(_) => ToolStatus::Error,
    };
    ToolOutput {
        status,
        ..ToolOutput::text(text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_result_is_the_output_then_the_exit_code() {
        let reporter = Reporter {
            max_chars: 20,
            max_processes: 1,
            max_memory_bytes: 1,
        };
        let ten = "🦌".repeat(10);
        let cut = format!("{ten}\n[Output truncated: 4 bytes are left out here. The whole output is in /a.txt]\n{ten}");
        let timed_out = "Error: the command timed out after 600 seconds and was killed.";
        for (printed, exit, expected, status) in [
            ("", Exit::Code(0), "(no output)", ToolStatus::Success),
            ("o\n", Exit::Code(3), "o\n\nExit Code: 3", ToolStatus::Error),
            ("", Exit::TimedOut, timed_out, ToolStatus::Error),
            (&ten.repeat(2), Exit::Code(0), &ten.repeat(2), ToolStatus::Success),
            (&"🦌".repeat(21), Exit::Code(0), &cut, ToolStatus::Success),
        ] {
            let output = Output {
                text: Captured {
                    head: printed.to_owned(),
                    ..Captured::default()
                },
                file: OutputFile::Complete("/a.txt".to_owned()),
                ..Output::default()
            };
            let result = reporter.foreground(Finished { output, exit }, Duration::from_secs(600));
            assert_eq!((&*result.content.text(), result.status), (expected, status));
        }
    }
}
