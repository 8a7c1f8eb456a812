//! Prints a chat. The agent's replies go to standard output, and everything else to standard error.

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;

use antler_protocol::text::head;
use antler_protocol::{SharedMessage, ToolCall, json};
use antler_sandbox::USER_DATA;
use console::Style;
use serde_json::{Value, json};

use crate::Event;
use crate::cli::printable;

const MAX_TOOL_LINE_CHARS: usize = 100;
const MAX_RECAP_MESSAGES: usize = 4;
const MAX_RECAP_CHARS: usize = 400;
/// A tool call is summarised by the first of these arguments that it has.
const SUMMARY_ARGUMENTS: [&str; 6] = ["command", "query", "url", "pattern", "path", "description"];
/// The result of this tool is a question for the user, so it is printed like a reply.
const ASK_CLARIFICATION: &str = "ask_clarification";

pub(super) struct Screen {
    as_json: bool,
    /// Where the thread's `/mnt/user-data` is on this machine.
    folder: PathBuf,
    /// The text of the current reply that has been printed so far.
    streamed: String,
    /// Whether standard output ends in the middle of a line.
    line_is_open: bool,
    /// The thread's artifacts so far. `None` until the turn's first `Values` event, whose artifacts are from earlier
    /// turns.
    artifacts: Option<Vec<Value>>,
}

impl Screen {
    pub(super) fn new(as_json: bool, folder: PathBuf) -> Self {
        Self {
            as_json,
            folder,
            streamed: String::new(),
            line_is_open: false,
            artifacts: None,
        }
    }

    pub(super) fn begin_turn(&mut self, thread_id: &str) -> io::Result<()> {
        self.streamed.clear();
        self.artifacts = None;
        if self.as_json {
            print_json(&json!({"type": "metadata", "data": {"thread_id": thread_id}}))
        } else {
            Ok(())
        }
    }

    pub(super) fn show(&mut self, event: &Event) -> io::Result<()> {
        if self.as_json {
            return print_json(event);
        }
        match event {
            Event::Token(text) => {
                self.streamed.push_str(text);
                self.print_stdout(text)
            }
            Event::Reply { text, .. } => {
                // A middleware may have added to what the model wrote, or replaced it.
                let streamed = std::mem::take(&mut self.streamed);
                match text.trim_start().strip_prefix(streamed.trim()) {
                    Some(added) => {
                        let printed_whitespace = &streamed[streamed.trim_end().len()..];
                        self.print_stdout(added.strip_prefix(printed_whitespace).unwrap_or(added))?;
                    }
                    None => {
                        self.end_line()?;
                        self.print_stdout(text)?;
                    }
                }
                self.end_line()
            }
            Event::ToolCalls { calls, .. } => {
                let mut shown_calls = calls.iter().filter(|call| call.name != ASK_CLARIFICATION);
                shown_calls
                    .try_for_each(|call| self.print_stderr(Style::new().cyan(), &format!("→ {}", describe(call))))
            }
            Event::ToolResult { name, text, .. } if name == ASK_CLARIFICATION => {
                self.print_stdout(text).and_then(|()| self.end_line())
            }
            Event::ToolResult { name, text, .. } => {
                let style = if text.starts_with("Error") {
                    Style::new().red()
                } else {
                    Style::new().dim()
                };
                self.print_stderr(
                    style,
                    &format!("← {name}: {}", truncate_to_line(text, MAX_TOOL_LINE_CHARS)),
                )
            }
            Event::Values(values) => self.show_new_artifacts(values),
            Event::Custom(data) => data["message"].as_str().map_or(Ok(()), |message| self.note(message)),
            Event::Interrupt(_) | Event::End => Ok(()),
        }
    }

    /// Prints the last messages of a thread that is being continued.
    pub(super) fn recap(&mut self, messages: &[SharedMessage]) -> io::Result<()> {
        let with_text = messages
            .iter()
            .filter(|message| (message.is_human() || message.as_reply().is_some()) && !message.text().is_empty());
        let latest: Vec<_> = with_text.rev().take(MAX_RECAP_MESSAGES).collect();
        latest.into_iter().rev().try_for_each(|message| {
            let mark = if message.is_human() { "> " } else { "" };
            self.note(&format!("{mark}{}", truncate_to_line(&message.text(), MAX_RECAP_CHARS)))
        })
    }

    pub(super) fn note(&mut self, text: &str) -> io::Result<()> {
        self.print_stderr(Style::new().dim(), text)
    }

    pub(super) fn question(&mut self, text: &str) -> io::Result<()> {
        self.print_stderr(Style::new().yellow(), text)
    }

    pub(super) fn failure(&mut self, text: &str) -> io::Result<()> {
        self.print_stderr(Style::new().red(), text)
    }

    pub(super) fn end_line(&mut self) -> io::Result<()> {
        if self.line_is_open {
            self.print_stdout("\n")
        } else {
            Ok(())
        }
    }

    fn show_new_artifacts(&mut self, values: &Value) -> io::Result<()> {
        let current = values["artifacts"].as_array().cloned().unwrap_or_default();
        let Some(before) = self.artifacts.replace(current.clone()) else {
            return Ok(());
        };
        for path in current
            .iter()
            .filter(|path| !before.contains(path))
            .filter_map(Value::as_str)
        {
            let file = self
                .folder
                .join(path.strip_prefix(USER_DATA).unwrap_or(path).trim_start_matches('/'));
            self.print_stderr(Style::new().green(), &format!("File: {}", file.display()))?;
        }
        Ok(())
    }

    fn print_stdout(&mut self, text: &str) -> io::Result<()> {
        if text.is_empty() {
            return Ok(());
        }
        self.line_is_open = !text.ends_with('\n');
        let mut out = io::stdout();
        if out.is_terminal() {
            out.write_all(printable(text).as_bytes())
        } else {
            out.write_all(text.as_bytes())
        }?;
        out.flush()
    }

    fn print_stderr(&mut self, style: Style, text: &str) -> io::Result<()> {
        self.end_line()?;
        writeln!(io::stderr(), "{}", style.for_stderr().apply_to(printable(text)))
    }
}

fn print_json(event: &impl serde::Serialize) -> io::Result<()> {
    writeln!(io::stdout(), "{}", json::to_text(event))
}

fn describe(call: &ToolCall) -> String {
    let summary = SUMMARY_ARGUMENTS.iter().find_map(|name| call.args.get(*name)?.as_str());
    let arguments = summary.map_or_else(|| json::to_text(&call.args), str::to_owned);
    format!("{} {}", call.name, truncate_to_line(&arguments, MAX_TOOL_LINE_CHARS))
}

/// The start of `text`, on one line.
fn truncate_to_line(text: &str, max_chars: usize) -> String {
    let line = Vec::from_iter(text.split_whitespace()).join(" ");
    let start = head(&line, max_chars);
    if start.len() < line.len() {
        format!("{start}…")
    } else {
        line
    }
}
