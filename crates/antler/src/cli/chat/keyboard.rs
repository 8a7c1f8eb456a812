//! Lines typed at the terminal, with editing and history.

use anyhow::Result;
use rustyline::error::ReadlineError;
use rustyline::history::MemHistory;
use rustyline::{Behavior, Config, Editor};

pub(super) enum Input {
    Line(String),
    /// Ctrl-C
    Interrupt,
    /// Ctrl-D
    End,
}

#[derive(Default)]
pub(super) struct Keyboard {
    history: Vec<String>,
}

impl Keyboard {
    pub(super) fn read_message(&mut self) -> Result<Input> {
        let input = self.read("> ", "")?;
        if let Input::Line(line) = &input {
            self.history.push(line.clone());
        }
        Ok(input)
    }

    /// Reads a line, which is prefilled with `initial`.
    pub(super) fn read(&mut self, prompt: &str, initial: &str) -> Result<Input> {
        // A new editor is created for each line. An editor captures SIGINT for as long as it exists, so keeping one
        // would prevent Ctrl-C from stopping a turn.
        let config = Config::builder().behavior(Behavior::PreferTerm).build();
        let mut editor = Editor::<(), _>::with_history(config, MemHistory::new())?;
        for message in &self.history {
            editor.add_history_entry(message)?;
        }
        match editor.readline_with_initial(prompt, (initial, "")) {
            Ok(line) => Ok(Input::Line(line)),
            Err(ReadlineError::Interrupted) => Ok(Input::Interrupt),
            Err(ReadlineError::Eof) => Ok(Input::End),
            Err(error) => Err(error.into()),
        }
    }
}
