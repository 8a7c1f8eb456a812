//! After a turn, queues a background job that updates the memory from the conversation.

use std::time::Duration;

use antler_config::MemoryConfig;
use antler_graph::{Context, GraphError, Job, Middleware};
use antler_protocol::{SharedMessage, State, Update, json};
use async_trait::async_trait;

use crate::memory::MemoryJob;
use crate::transcript::excerpt;
use crate::{AgentName, MemoryUpdate};

const MAX_MESSAGE_CHARS: usize = 1000;
/// Each turn's job replaces the previous turn's pending job, so it must include the earlier turns too. After this many
/// turns a separate job starts, which limits both a job's size and how long a busy thread can postpone the job.
const TURNS_PER_JOB: usize = 8;

pub(crate) struct MemoryMiddleware {
    agent: Option<AgentName>,
    debounce: Duration,
}

impl MemoryMiddleware {
    pub(crate) fn new(agent: Option<&AgentName>, config: &MemoryConfig) -> Self {
        Self {
            agent: agent.cloned(),
            debounce: Duration::from_secs(config.debounce_seconds),
        }
    }

    fn job(&self, messages: &[SharedMessage], context: &Context) -> Option<Job> {
        let batch = latest_batch(messages)?;
        let agent = self.agent.clone();
        let job = MemoryJob {
            agent,
            thread_id: context.thread_id(),
            conversation: conversation(batch)?,
        };
        Some(Job {
            kind: MemoryUpdate::KIND,
            // The first message identifies the batch, so this job replaces only a pending job for the same batch.
            key: json::to_text(&(&job.agent, job.thread_id, &batch[0].id)),
            payload: json::to_value(&job),
            delay: self.debounce,
        })
    }
}

#[async_trait]
impl Middleware for MemoryMiddleware {
    fn name(&self) -> &'static str {
        "MemoryMiddleware"
    }

    async fn after_agent(&self, state: &State, context: &Context) -> Result<Update, GraphError> {
        if let Some(job) = self.job(state.messages(), context) {
            context.schedule(job);
        }
        Ok(Update::default())
    }
}

/// Splits the thread into batches of [`TURNS_PER_JOB`] turns, and returns the messages of the last batch.
fn latest_batch(messages: &[SharedMessage]) -> Option<&[SharedMessage]> {
    let turn_starts = (0..messages.len()).filter(|&index| messages[index].is_human());
    let batch_start = turn_starts.step_by(TURNS_PER_JOB).last()?;
    Some(&messages[batch_start..])
}

/// The user's messages and the final answers as text, or `None` if either kind is missing.
fn conversation(messages: &[SharedMessage]) -> Option<String> {
    let is_answer = |message: &SharedMessage| message.as_reply().is_some() && !message.calls_tools();
    let relevant = messages
        .iter()
        .filter(|message| message.is_human() || is_answer(message));
    let lines: Vec<_> = relevant
        .map(|message| {
            let speaker = if message.is_human() { "User" } else { "Assistant" };
            (speaker, excerpt(message, MAX_MESSAGE_CHARS))
        })
        .filter(|(_, excerpt)| !excerpt.is_empty())
        .collect();
    let has_both_roles = lines.iter().any(|(speaker, _)| *speaker != lines[0].0);
    if !has_both_roles {
        return None;
    }
    let text = lines.iter().map(|(speaker, excerpt)| format!("{speaker}: {excerpt}\n"));
    Some(text.collect())
}

#[cfg(test)]
mod tests {
    use antler_protocol::Message;

    use super::*;

    #[test]
    fn a_long_thread_is_split_into_bounded_batches() {
        let turn = |n| {
            [
                Message::human(format!("q{n}")).into(),
                Message::ai(format!("a{n}")).into(),
            ]
        };
        let messages: Vec<SharedMessage> = (0..=TURNS_PER_JOB).flat_map(turn).collect();
        let first_batch = &messages[..2 * TURNS_PER_JOB];
        assert_eq!(latest_batch(first_batch), Some(first_batch));
        assert_eq!(
            conversation(latest_batch(&messages).unwrap()).unwrap(),
            "User: q8\nAssistant: a8\n"
        );
    }

    #[test]
    fn an_upload_without_text_gives_no_conversation() {
        let upload = Message::human("<uploaded_files>a.txt</uploaded_files>\n\n");
        assert_eq!(conversation(&[upload.into(), Message::ai("I see a.txt").into()]), None);
    }
}
