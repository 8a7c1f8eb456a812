//! Gives the model a skill's text when a message starts with `/NAME`. It also resends the skills that were loaded in
//! messages which a summary has replaced.

use std::collections::HashSet;

use antler_graph::{Context, GraphError, Middleware, ModelResponse, NextModel};
use antler_model::ChatRequest;
use antler_protocol::{Message, SharedMessage, State, Update};
use antler_sandbox::Sandbox;
use async_trait::async_trait;

use super::notes::{Notes, prefixed};
use crate::Skill;
use crate::prompts::{self, BYTES_PER_TOKEN, fill};
use crate::transcript::{excerpt, unanswered};
use crate::workspace::thread_files;

const LOADED: Notes = Notes::named("_loaded_skills");
/// Skill text is limited to the model's context window divided by this, and to [`MAX_TOKENS`], because summarization
/// cannot shorten it.
const WINDOW_DIVISOR: usize = 8;
const MAX_TOKENS: usize = 16_000;
/// How much of a message is checked for a slash command. This fits a slash and any skill's name.
const MAX_COMMAND_CHARS: usize = 200;

pub(crate) struct SkillLoading {
    skills: Vec<Skill>,
    sandbox: Sandbox,
    max_bytes: usize,
}

#[async_trait]
impl Middleware for SkillLoading {
    fn name(&self) -> &'static str {
        "SkillLoadingMiddleware"
    }

    async fn before_model(&self, state: &State, context: &Context) -> Result<Update, GraphError> {
        let mut update = Update::default();
        for message in unanswered(state.messages()) {
            if let Some(skill) = self.invoked_by(message) {
                let block = self.skill_block(skill, self.max_bytes, context).await;
                update = update.and(LOADED.write(message, block));
            }
        }
        Ok(update)
    }

    async fn wrap_model_call(
        &self,
        mut request: ChatRequest,
        state: &State,
        context: &Context,
        next: NextModel<'_>,
    ) -> Result<ModelResponse, GraphError> {
        let summarized_away = self.summarized_away(state, &request.messages);
        if !summarized_away.is_empty() {
            let mut blocks = String::new();
            for skill in summarized_away {
                let bytes_left = self.max_bytes.saturating_sub(blocks.len());
                blocks += &(self.skill_block(skill, bytes_left, context).await + "\n");
            }
            let resent_skills = fill(prompts::SKILLS_KEPT, &[("skills", blocks.trim_end())]);
            request.messages[0] = prefixed(&request.messages[0], &resent_skills).into();
        }
        if !LOADED.is_empty(state) {
            for message in &mut request.messages {
                if let Some(block) = LOADED.get(message, state) {
                    *message = prefixed(message, block).into();
                }
            }
        }
        next.run(request, state, context).await
    }
}

impl SkillLoading {
    pub(crate) fn new(skills: Vec<Skill>, sandbox: Sandbox, context_window: Option<u64>) -> Self {
        let share = context_window.map_or(MAX_TOKENS, |window| window as usize / WINDOW_DIVISOR);
        Self {
            skills,
            sandbox,
            max_bytes: share.min(MAX_TOKENS) * BYTES_PER_TOKEN,
        }
    }

    fn invoked_by(&self, message: &Message) -> Option<&Skill> {
        let start = excerpt(message, MAX_COMMAND_CHARS);
        let name = start.split_whitespace().next()?.strip_prefix('/')?;
        self.skills.iter().find(|skill| skill.name() == name)
    }

    /// The skills that `message` loads, by a slash command or by naming their file in a tool call.
    fn loaded_by<'a>(&'a self, message: &'a Message, state: &State) -> impl Iterator<Item = &'a Skill> {
        let invoked = if LOADED.get(message, state).is_some() {
            self.invoked_by(message)
        } else {
            None
        };
        let is_read = move |skill: &&Skill| {
            let mut arguments = message.tool_calls().iter().flat_map(|call| {
                ["path", "command"]
                    .into_iter()
                    .filter_map(|name| call.args.get(name)?.as_str())
            });
            arguments.any(|argument| argument.contains(&skill.path))
        };
        self.skills.iter().filter(is_read).chain(invoked)
    }

    /// The skills that were loaded in messages which a summary has replaced in `sent`, most recent first.
    fn summarized_away<'a>(&'a self, state: &'a State, sent: &[SharedMessage]) -> Vec<&'a Skill> {
        // A summary replaces the oldest messages, so the request then starts with a different message than the state.
        let has_summary = sent
            .first()
            .zip(state.messages().first())
            .is_some_and(|(sent, first)| sent.id != first.id);
        if !has_summary {
            return Vec::new();
        }
        let sent: HashSet<_> = sent.iter().map(|message| &message.id).collect();
        let mut seen = HashSet::new();
        let replaced = state
            .messages()
            .iter()
            .rev()
            .filter(|message| !sent.contains(&message.id));
        replaced
            .flat_map(|message| self.loaded_by(message, state))
            .filter(|skill| seen.insert(&skill.path))
            .collect()
    }

    /// Returns the skill's text if it fits in `max_bytes`, and otherwise an instruction to read the file.
    async fn skill_block(&self, skill: &Skill, max_bytes: usize, context: &Context) -> String {
        let files = thread_files(&self.sandbox, context);
        let text = match files.read_bytes(&skill.path, max_bytes as u64).await {
            Ok(bytes) => String::from_utf8_lossy(&bytes).into_owned(),
            // Every error is treated as "too long". The model then reads the file itself, and so sees any other error.
            Err(_) => prompts::SKILL_TOO_LONG.to_owned(),
        };
        let values = [("name", skill.name()), ("path", &skill.path), ("text", text.trim())];
        fill(prompts::SKILL_LOADED, &values)
    }
}
