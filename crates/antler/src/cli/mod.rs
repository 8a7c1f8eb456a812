//! The `antler` command, with a file for each subcommand.

mod backup;
mod chat;
mod doctor;
mod import;
mod init;
mod log;
mod migrate;
mod sandbox;
mod serve;
mod users;

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};
use clap_complete::Shell;
use rustix::process::Signal;
use tokio::signal::unix::{SignalKind, signal};

use crate::Builder;

const NAME: &str = "antler";
const EXIT_CODES: &str = "\
Exit codes:
    0  Success
    1  Failure; the message names the cause
    2  The arguments are wrong
    3  The agent waits for an approval
  130  Ctrl-C stopped the turn
  141  The output pipe was closed";

/// An agent server that speaks the LangGraph API.
#[derive(Parser)]
#[command(name = NAME, version, after_help = EXIT_CODES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Serve the agent over HTTP
    Serve(serve::Options),
    /// Talk to the agent in this terminal, or ask it one question
    #[command(after_help = EXIT_CODES)]
    Chat(chat::Options),
    /// Write a commented config.yaml in this folder, unless there is one
    Init(init::Options),
    /// Check the configuration, database, sandbox, toolbox, MCP servers, web search and models
    Doctor(doctor::Options),
    /// Set up the packages that the agent's shell can use
    #[command(subcommand)]
    Sandbox(sandbox::Command),
    /// List, add, disable and reset the accounts that sign in with a password
    Users(users::Options),
    /// Copy from a running LangGraph or DeerFlow server, or import a whole DeerFlow installation
    Import(import::Options),
    /// Copy the data folder, even while a server uses it
    Backup(backup::Options),
    /// Copy the SQLite database into PostgreSQL, and verify the copy
    Migrate(migrate::Options),
    /// Print a shell's completion script
    Completions {
        /// The shell to generate the script for
        shell: Shell,
    },
    /// Turn standard input into Markdown, as a child of the server
    #[command(hide = true)]
    Convert,
}

#[derive(clap::Args)]
struct ProjectFile {
    /// The project file [default: langgraph.json, if there is one]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

impl ProjectFile {
    fn path(&self) -> Option<&Path> {
        self.config.as_deref()
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Exit {
    Success = 0,
    Failure = 1,
    Usage = 2,
    AwaitingApproval = 3,
    Cancelled = 130,
    BrokenPipe = 141,
}

/// Parses `arguments`, runs the command, and returns its exit code.
pub(crate) fn run(builder: &Builder, arguments: Vec<OsString>) -> u8 {
    let outcome = match Cli::try_parse_from([NAME.into()].into_iter().chain(arguments)) {
        Ok(cli) => execute(builder, cli.command),
        Err(usage_or_help) => {
            let exit = if usage_or_help.use_stderr() {
                Exit::Usage
            } else {
                Exit::Success
            };
            usage_or_help.print().map(|()| exit).map_err(Into::into)
        }
    };
    let exit = outcome.unwrap_or_else(|error| {
        let io_error = error.downcast_ref::<io::Error>();
        if io_error.is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
            return Exit::BrokenPipe;
        }
        eprintln!("{NAME}: {}", printable(&format!("{error:#}")));
        Exit::Failure
    });
    exit as u8
}

fn execute(builder: &Builder, command: Command) -> Result<Exit> {
    match command {
        // The server starts its log itself, after it has read `.env`.
        Command::Serve(_) => {}
        // `doctor` needs no log, because it prints the same problems in its report.
        Command::Doctor(_) => log::start("off"),
        _ => log::start(antler_telemetry::QUIET_LOG),
    }
    match command {
        Command::Serve(options) => serve::run(builder, options)?,
        Command::Chat(options) => return chat::run(builder, options),
        Command::Init(options) => init::run(options)?,
        Command::Doctor(options) => return doctor::run(builder, options),
        Command::Sandbox(command) => sandbox::run(builder, command)?,
        Command::Users(options) => users::run(builder, options)?,
        Command::Import(options) => return import::run(builder, options),
        Command::Backup(options) => backup::run(builder, options)?,
        Command::Migrate(options) => migrate::run(builder, options)?,
        Command::Completions { shell } => {
            // The script is buffered, because the generator panics if it cannot write.
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), NAME, &mut script);
            io::stdout().write_all(&script)?;
        }
        Command::Convert if antler_convert::run_as_child() != ExitCode::SUCCESS => return Ok(Exit::Failure),
        Command::Convert => {}
    }
    Ok(Exit::Success)
}

/// Escapes the control characters in `text`, so that output from a model or a server cannot send commands to the
/// terminal.
fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars().filter(|&character| character != '\r') {
        if character.is_control() && !matches!(character, '\n' | '\t') {
            shown.extend(character.escape_unicode());
        } else {
            shown.push(character);
        }
    }
    shown
}

/// Makes a write past `ulimit -f` fail with an error instead of killing the process. The signal is handled rather than
/// ignored, because child processes would inherit an ignored signal.
fn handle_sigxfsz() -> io::Result<()> {
    signal(SignalKind::from_raw(Signal::XFSZ.as_raw())).map(drop)
}
