//! Gives a title to a thread that has none. The model call starts after the first reply, and runs concurrently with the
//! rest of the turn.

use std::time::Duration;

use antler_config::TitleConfig;
use antler_graph::{Context, GraphError, Middleware};
use antler_protocol::text::head;
use antler_protocol::{Message, State, Update};
use async_trait::async_trait;
use parking_lot::Mutex;
use tokio::time::{Instant, timeout_at};
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

use crate::auxiliary_calls::AuxiliaryCalls;
use crate::prompts::{self, fill};
use crate::state::TITLE;
use crate::transcript::{excerpt, last_reply, shorten};
use crate::usage::CallerKind;

/// The end of a turn waits for the title call, but only until this long after the call started.
const TITLE_TIMEOUT: Duration = Duration::from_secs(3);
const MAX_QUOTED_CHARS: usize = 500;
const MAX_FALLBACK_CHARS: usize = 50;

pub(crate) struct Title {
    config: TitleConfig,
    auxiliary_calls: AuxiliaryCalls,
    pending: Mutex<Option<PendingTitle>>,
}

/// A title call that has started.
struct PendingTitle {
    call: AbortOnDropHandle<Result<Message, GraphError>>,
    deadline: Instant,
    question: String,
}

impl Title {
    pub(crate) fn new(config: TitleConfig, auxiliary_calls: AuxiliaryCalls) -> Self {
        Self {
            config,
            auxiliary_calls,
            pending: Mutex::default(),
        }
    }

    /// Takes the running title call, or starts one if the thread needs a title.
    fn take_or_start(&self, reply: &Message, state: &State, context: &Context) -> Option<PendingTitle> {
        if TITLE.get(state).is_some_and(|title| !title.is_empty()) {
            return None;
        }
        let mut pending = self.pending.lock();
        if pending.is_some() {
            return pending.take();
        }
        let question = state.messages().iter().find(|message| message.is_human())?;
        Some(self.start(question, reply, context.clone()))
    }

    fn start(&self, question: &Message, reply: &Message, context: Context) -> PendingTitle {
        let question = excerpt(question, MAX_QUOTED_CHARS);
        let answer = excerpt(reply, MAX_QUOTED_CHARS);
        let max_words = self.config.max_words.to_string();
        let template = self.config.prompt_template.as_deref().unwrap_or(prompts::TITLE);
        let prompt = fill(
            template,
            &[
                ("max_words", &max_words),
                ("user_msg", &question),
                ("assistant_msg", &answer),
            ],
        );
        let auxiliary_calls = self.auxiliary_calls.clone();
        let model_name = self.config.model_name.clone();
        let request = async move {
            auxiliary_calls
                .ask_in_run(CallerKind::Title, model_name.as_deref(), prompt, &context)
                .await
        };
        let call = tokio::spawn(request.in_current_span());
        PendingTitle {
            call: AbortOnDropHandle::new(call),
            deadline: Instant::now() + TITLE_TIMEOUT,
            question,
        }
    }

    async fn finish(&self, pending: PendingTitle, context: &Context) -> Update {
        let reply = match context
            .unless_cancelled(timeout_at(pending.deadline, pending.call))
            .await
        {
            Some(Ok(Ok(outcome))) => outcome
                .inspect_err(|error| tracing::warn!("the title call failed: {error}"))
                .ok(),
            _ => None,
        };
        let reply = reply.as_ref().map(Message::text).unwrap_or_default();
        TITLE.write(&title(&reply, &pending.question, self.config.max_chars))
    }
}

#[async_trait]
impl Middleware for Title {
    fn name(&self) -> &'static str {
        "TitleMiddleware"
    }

    async fn after_model(&self, reply: &mut Message, state: &State, context: &Context) -> Result<Update, GraphError> {
        match self.take_or_start(reply, state, context) {
            Some(pending) if pending.call.is_finished() => Ok(self.finish(pending, context).await),
            unfinished => {
                *self.pending.lock() = unfinished;
                Ok(Update::default())
            }
        }
    }

    async fn after_agent(&self, state: &State, context: &Context) -> Result<Update, GraphError> {
        match last_reply(state.messages()).and_then(|reply| self.take_or_start(reply, state, context)) {
            Some(pending) => Ok(self.finish(pending, context).await),
            None => Ok(Update::default()),
        }
    }
}

/// The title in the model's reply, else the start of the user's question.
fn title(reply: &str, question: &str, max_chars: usize) -> String {
    let is_space_or_markup = |c: char| c.is_whitespace() || "\"'“”「」*`".contains(c);
    let mut lines = reply
        .lines()
        .map(|line| line.trim_start_matches("# ").trim_matches(is_space_or_markup));
    match lines.find(|line| !line.is_empty()) {
        Some(title) => head(title, max_chars).trim_end().to_owned(),
        None if question.is_empty() => "New Conversation".to_owned(),
        None => shorten(question, max_chars.min(MAX_FALLBACK_CHARS)).replace(char::is_control, " "),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_title_is_the_replys_first_line_or_the_questions_start() {
        for (reply, question, expected) in [
            ("\n **\"Badgers\"**\nI chose it because", "q", "Badgers"),
            ("# Learn C#", "q", "Learn C#"),
            ("🦌🦌🦌🦌🦌🦌🦌🦌🦌🦌🦌", "q", "🦌🦌🦌🦌🦌🦌🦌🦌🦌🦌"),
            (" \"\" ", "two\nlines", "two lines"),
            ("", "a long question", "a long que..."),
            ("", "", "New Conversation"),
        ] {
            assert_eq!(title(reply, question, 10), expected);
        }
    }
}
