//! The background job that asks a model to update a memory.

use std::sync::Arc;

use antler_graph::{JobError, JobHandler, JobUsage, RunEnv};
use antler_protocol::{ThreadId, json};
use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::revision::Revision;
use super::store::{Memories, MemoryFile, now};
use crate::auxiliary_calls::AuxiliaryCalls;
use crate::prompts::{self, fill};
use crate::usage::CallerKind;
use crate::{AgentName, Agents};

/// The job's payload. It is stored, so later versions must still read it.
#[derive(Serialize, Deserialize)]
pub(crate) struct MemoryJob {
    /// `None` for the default agent.
    pub(crate) agent: Option<AgentName>,
    pub(crate) thread_id: ThreadId,
    pub(crate) conversation: String,
}

/// Handles the jobs that the lead agent queues after a turn.
pub struct MemoryUpdate {
    memories: Arc<Memories>,
}

impl MemoryUpdate {
    pub const KIND: &str = "memory_update";

    pub fn new(memories: Arc<Memories>) -> Self {
        Self { memories }
    }
}

#[async_trait]
impl JobHandler for MemoryUpdate {
    async fn run(&self, payload: Value, env: &RunEnv, usage: &JobUsage) -> Result<(), JobError> {
        let job: MemoryJob = serde_json::from_value(payload)?;
        let outcome = job.update_memory(&self.memories, env, usage).await;
        self.memories
            .set_last_error(&env.config, outcome.as_ref().err().map(ToString::to_string));
        match outcome {
            // The job is not retried, because a retry would cost as much and most likely fail the same way.
            Err(error) if error.is::<UnusableReply>() => {
                tracing::warn!("{error}");
                Ok(())
            }
            outcome => outcome,
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("the memory is unchanged, because its model did not reply with the JSON that it was asked for")]
struct UnusableReply;

impl MemoryJob {
    async fn update_memory(self, memories: &Memories, env: &RunEnv, job_usage: &JobUsage) -> Result<(), JobError> {
        let config = &env.config;
        let agent_exists = match self.agent.clone() {
            Some(name) => Agents::new(config).exists(name).await?,
            None => true,
        };
        if !(config.memory.enabled && agent_exists) {
            return Ok(());
        }
        let file = MemoryFile::of(config, self.agent.as_ref());
        let Some(_lock) = memories.lock_for_update(&file).await? else {
            return Ok(());
        };
        let memory = json::to_text(&memories.read(config, self.agent.as_ref()).await?);
        let prompt = fill(
            prompts::UPDATE_MEMORY,
            &[("memory", &memory), ("conversation", &self.conversation)],
        );
        let (reply, usage_entry) = AuxiliaryCalls::new(env)
            .ask(CallerKind::Memory, config.memory.model_name.as_deref(), prompt)
            .await?;
        job_usage.add(self.thread_id, usage_entry);
        let revision = Revision::in_reply(&reply.text()).ok_or(UnusableReply)?;
        let limits = config.memory.clone();
        file.edit(move |memory| revision.apply(memory, &limits, &self.thread_id.to_string(), &now()))
            .await?;
        Ok(())
    }
}
