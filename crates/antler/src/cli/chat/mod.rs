//! `antler chat`: one question, or a conversation in the terminal.

mod approval;
mod keyboard;
mod screen;

use std::io::{self, IsTerminal, Read};
use std::path::PathBuf;

use antler_protocol::ThreadId;
use anyhow::{Context, Result, bail, ensure};
use keyboard::{Input, Keyboard};
use rustix::fs::{FileType, fstat};
use screen::Screen;
use serde_json::Value;
use tokio::signal::unix::{SignalKind, signal};

use super::{Exit, ProjectFile};
use crate::client::parse_thread_id;
use crate::{Builder, Client, Event, Request};

const KEY_HELP: &str = "Ctrl-C stops a turn, /file PATH attaches a file to the next message, and Ctrl-D leaves.";

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Answer this question and exit. Piped input is appended to it, or is the question if none is given
    question: Option<String>,
    /// The thread to continue: its UUID, or a name of your choice [default: a new one]
    #[arg(short, long)]
    thread: Option<String>,
    /// Attach a file to the first message; may be repeated
    #[arg(short, long = "file", value_name = "PATH")]
    files: Vec<PathBuf>,
    /// Print each event as a line of JSON
    #[arg(long)]
    json: bool,
    /// One of the configured models [default: the first]
    #[arg(short, long, value_name = "NAME")]
    model: Option<String>,
    /// The graph or saved assistant that answers [default: lead_agent]
    #[arg(long, value_name = "ID")]
    assistant: Option<String>,
    /// Let the agent keep a to-do list
    #[arg(long)]
    plan: bool,
    /// Let the agent hand tasks to subagents
    #[arg(long)]
    subagents: bool,
    #[command(flatten)]
    project: ProjectFile,
}

struct Chat {
    executor: tokio::runtime::Runtime,
    client: Client,
    options: Options,
    thread: String,
    screen: Screen,
    /// This is `None` when standard input is not a terminal.
    keyboard: Option<Keyboard>,
}

/// How one run ended.
enum RunEnd {
    Completed,
    Interrupted(Value),
    Cancelled,
}

pub(crate) fn run(builder: &Builder, mut options: Options) -> Result<Exit> {
    let (project, config) = builder.load(options.project.path())?;
    if let Some(name) = options.model.as_deref()
        && config.model(name).is_none()
    {
        let known: Vec<_> = config.models.iter().map(|model| model.name.as_str()).collect();
        bail!("--model: there is no `{name}`; the models are {}", known.join(", "));
    }
    let thread = options
        .thread
        .take()
        .unwrap_or_else(|| ThreadId::generate().to_string());
    let folder = config
        .paths
        .personal
        .join(format!("threads/{}/user-data", parse_thread_id(&thread)?));
    let keyboard = io::stdin().is_terminal().then(Keyboard::default);
    let question = if keyboard.is_some() {
        options.question.take()
    } else {
        Some(read_piped_question(options.question.take())?)
    };
    ensure!(
        question.as_ref().is_none_or(|text| !text.trim().is_empty()),
        "there is no question; give one, or pipe it in"
    );

    let executor = tokio::runtime::Runtime::new()?;
    let client = executor.block_on(Client::start(builder, &project, config))?;
    let screen = Screen::new(options.json, folder);
    let mut chat = Chat {
        executor,
        client,
        options,
        thread,
        screen,
        keyboard,
    };
    let outcome = match question {
        Some(question) => chat.send_message(question),
        None => chat.run_interactive(),
    };
    chat.executor.block_on(chat.client.close());
    chat.executor.shutdown_background();
    outcome
}

/// Returns the question, followed by standard input if that is a pipe or a file.
fn read_piped_question(question: Option<String>) -> Result<String> {
    let kind = FileType::from_raw_mode(fstat(io::stdin())?.st_mode);
    let mut input = Vec::new();
    if question.is_none() || matches!(kind, FileType::Fifo | FileType::RegularFile) {
        io::stdin()
            .read_to_end(&mut input)
            .context("standard input cannot be read")?;
    }
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&input);
    ensure!(
        !malformed && !text.contains('\0'),
        "standard input is not UTF-8 text; attach it with --file instead"
    );
    let piped = text.replace("\r\n", "\n").trim_end().to_owned();
    let mut parts = Vec::from_iter(question);
    if !piped.is_empty() {
        parts.push(piped);
    }
    Ok(parts.join("\n\n"))
}

impl Chat {
    fn run_interactive(&mut self) -> Result<Exit> {
        self.screen.note(KEY_HELP)?;
        if let Some(thread) = self.executor.block_on(self.client.find_thread(&self.thread))? {
            self.screen.recap(thread.values.unwrap_or_default().messages())?;
            if let Some(interrupt) = thread.interrupts.into_values().flatten().next() {
                let outcome = self.resolve_interrupts(RunEnd::Interrupted(interrupt.value));
                self.report_turn_error(outcome)?;
            }
        }
        while let Some(keyboard) = &mut self.keyboard {
            let line = match keyboard.read_message()? {
                Input::Line(line) => line,
                Input::Interrupt => continue,
                Input::End => break,
            };
            let outcome = match line.trim().split_once(' ').unwrap_or((line.trim(), "")) {
                ("", _) => continue,
                ("/exit" | "/quit", "") => break,
                ("/help", "") => self.screen.note(KEY_HELP).map(|()| Exit::Success).map_err(Into::into),
                ("/file", path) => self.attach(path.trim()),
                _ => self.send_message(line),
            };
            self.report_turn_error(outcome)?;
        }
        if self.executor.block_on(self.client.find_thread(&self.thread))?.is_some() {
            self.screen
                .note(&format!("To continue: antler chat --thread {}", self.thread))?;
        }
        Ok(Exit::Success)
    }

    /// Prints a turn's error, so that the conversation can continue. Other errors are returned.
    fn report_turn_error(&mut self, outcome: Result<Exit>) -> Result<()> {
        match outcome {
            Err(error) if error.is::<crate::Error>() => Ok(self.screen.failure(&error.to_string())?),
            outcome => outcome.map(drop),
        }
    }

    fn attach(&mut self, path: &str) -> Result<Exit> {
        // A terminal puts quotes around a file that is dropped on it.
        let path = PathBuf::from(path.trim_matches(['\'', '"']));
        if path.is_file() {
            self.screen
                .note(&format!("{} will be attached to your next message.", path.display()))?;
            self.options.files.push(path);
        } else {
            self.screen.failure(&format!("there is no file {path:?}"))?;
        }
        Ok(Exit::Success)
    }

    fn send_message(&mut self, message: String) -> Result<Exit> {
        let mut request = Request::new(message).thread(&self.thread);
        for file in self.options.files.drain(..) {
            request = request.attach(file);
        }
        let request = request
            .option("model_name", self.options.model.clone())
            .option("is_plan_mode", self.options.plan.then_some(true))
            .option("subagent_enabled", self.options.subagents.then_some(true));
        let run_end = self.stream_run(request)?;
        self.resolve_interrupts(run_end)
    }

    /// Asks the user about each interrupt and resumes, until the turn ends.
    fn resolve_interrupts(&mut self, mut run_end: RunEnd) -> Result<Exit> {
        loop {
            let interrupt = match run_end {
                RunEnd::Completed => return Ok(Exit::Success),
                RunEnd::Cancelled => {
                    self.screen.note("Stopped.")?;
                    return Ok(Exit::Cancelled);
                }
                RunEnd::Interrupted(value) => value,
            };
            let answer = match &mut self.keyboard {
                Some(keyboard) => approval::ask(&interrupt, keyboard, &mut self.screen)?,
                None => None,
            };
            let Some(answer) = answer else {
                let command = format!("antler chat --thread {}", self.thread);
                self.screen.note(&format!(
                    "The agent waits for approval. To answer, run in a terminal: {command}"
                ))?;
                return Ok(Exit::AwaitingApproval);
            };
            run_end = self.stream_run(Request::resume(&self.thread, answer))?;
        }
    }

    /// Shows one run, until it ends or Ctrl-C stops it.
    fn stream_run(&mut self, request: Request) -> Result<RunEnd> {
        let request = match &self.options.assistant {
            Some(assistant) => request.assistant(assistant),
            None => request,
        };
        let run_end = self.executor.block_on(async {
            let mut ctrl_c = signal(SignalKind::interrupt())?;
            let mut turn = tokio::select! {
                turn = self.client.stream(request) => turn?,
                _ = ctrl_c.recv() => return Ok(RunEnd::Cancelled),
            };
            self.screen.begin_turn(&turn.thread_id())?;
            let mut run_end = RunEnd::Completed;
            loop {
                let event = tokio::select! {
                    biased;
                    _ = ctrl_c.recv() => return Ok(turn.cancel().await.map(|()| RunEnd::Cancelled)?),
                    event = turn.next() => event?,
                };
                let Some(event) = event else { return Ok(run_end) };
                self.screen.show(&event)?;
                if let Event::Interrupt(value) = event {
                    run_end = RunEnd::Interrupted(value);
                }
            }
        });
        self.screen.end_line()?;
        run_end
    }
}
