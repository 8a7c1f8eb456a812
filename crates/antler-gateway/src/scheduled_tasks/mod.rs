//! Scheduled tasks: a prompt that is sent to the agent once, or on a schedule. A task is stored as a cron, whose
//! metadata holds the task's title and its schedule as the user wrote it.

mod schedule;
mod view;

use antler_protocol::{Cron, CronFilter, CronId, CronPatch, JsonObject, Limit, OnCompletion, Page, ThreadId, json};
use antler_runtime::{CronQuery, Crons, Runtime, RuntimeError};
use schedule::{Schedule, ScheduleSpec, ScheduleType};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;
pub use view::{ScheduledTask, ScheduledTaskRun};

use crate::error::Result;
use crate::{Gateway, GatewayError, LEAD_AGENT};

/// The cron metadata key that marks a cron as a task, and holds its [`Definition`].
const DEFINITION_KEY: &str = "scheduled_task";
/// The run metadata key that marks a run as triggered manually.
const MANUAL_TRIGGER_KEY: &str = "triggered_by_hand";
const MAX_TITLE_CHARS: usize = 200;
const MAX_LISTED_RUNS: u32 = 50;

/// The fields of a task that a cron does not have.
#[derive(Serialize, Deserialize)]
struct Definition {
    title: String,
    #[serde(flatten)]
    schedule: Schedule,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum ContextMode {
    #[default]
    FreshThreadPerRun,
    ReuseThread,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewTask {
    title: String,
    /// The user's message in each run.
    prompt: String,
    schedule_type: ScheduleType,
    schedule_spec: ScheduleSpec,
    /// An IANA name.
    timezone: String,
    #[serde(default)]
    context_mode: ContextMode,
    /// The thread of all runs. It is required with `reuse_thread`, and not allowed otherwise.
    thread_id: Option<ThreadId>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct TaskChanges {
    title: Option<String>,
    prompt: Option<String>,
    schedule_spec: Option<ScheduleSpec>,
    timezone: Option<String>,
    /// Cannot be changed.
    context_mode: Option<ContextMode>,
}

/// One owner's scheduled tasks.
pub struct ScheduledTasks<'a> {
    runtime: &'a Runtime,
    crons: Crons,
}

impl Gateway {
    pub fn scheduled_tasks(&self) -> ScheduledTasks<'_> {
        ScheduledTasks {
            runtime: &self.runtime,
            crons: self.runtime.crons(),
        }
    }
}

impl ScheduledTasks<'_> {
    /// Lists the newest 1000 tasks. With `thread_id`, lists only the tasks that run in that thread.
    pub async fn list(&self, thread_id: Option<ThreadId>) -> Result<Vec<ScheduledTask>> {
        let query = CronQuery {
            filter: CronFilter {
                thread_id,
                // Filters match by containment, so `{}` matches any definition.
                metadata: single_entry(DEFINITION_KEY, json!({})),
                ..CronFilter::default()
            },
            page: Page {
                limit: Limit::MAX,
                offset: 0,
            },
            ..CronQuery::default()
        };
        let mut tasks = Vec::new();
        // A search can return one cron more than the limit, to show that another page follows.
        for cron in self.crons.search(&query).await?.into_iter().take(Limit::MAX.get()) {
            if Definition::of(&cron).is_ok() {
                match self.get(cron.cron_id).await {
                    // The task has been deleted since the search.
                    Err(GatewayError::Runtime(RuntimeError::NotFound(_))) => {}
                    task => tasks.push(task?),
                }
            }
        }
        Ok(tasks)
    }

    pub async fn get(&self, id: CronId) -> Result<ScheduledTask> {
        let runs = self.crons.runs(id, Limit::ONE).await?;
        Ok(ScheduledTask::new(Definition::of(&runs.cron)?, &runs))
    }

    pub async fn create(&self, task: NewTask) -> Result<ScheduledTask> {
        if task.context_mode != ContextMode::of(task.thread_id) {
            return Err(invalid(
                "thread_id: required with `reuse_thread`, and not allowed with `fresh_thread_per_run`",
            ));
        }
        let definition = Definition {
            title: checked_title(&task.title)?,
            schedule: Schedule {
                schedule_type: task.schedule_type,
                schedule_spec: task.schedule_spec,
                timezone: task.timezone,
            },
        };
        let mut payload = single_entry("input", run_input(&task.prompt)?);
        payload.insert("assistant_id".to_owned(), LEAD_AGENT.into());
        // If the task's thread is a chat with a custom agent, the task's runs use that agent too.
        if let Some(thread_id) = task.thread_id
            && let Some(agent) = self.runtime.threads().get(thread_id).await?.metadata.get("agent_name")
        {
            payload.insert("context".to_owned(), json!({"agent_name": agent}));
        }
        let fields = CronPatch {
            on_run_completed: Some(OnCompletion::Keep),
            metadata: single_entry(DEFINITION_KEY, json::to_value(&definition)),
            payload,
            ..definition.schedule.to_cron_fields()?
        };
        let cron = self.crons.create(task.thread_id, fields).await?;
        self.get(cron.cron_id).await
    }

    pub async fn update(&self, id: CronId, changes: TaskChanges) -> Result<ScheduledTask> {
        let cron = self.crons.get(id).await?;
        let old = Definition::of(&cron)?;
        if changes
            .context_mode
            .is_some_and(|mode| mode != ContextMode::of(cron.thread_id))
        {
            return Err(invalid("context_mode: it cannot be changed; create a new task"));
        }
        let definition = Definition {
            title: checked_title(&changes.title.unwrap_or(old.title))?,
            schedule: Schedule {
                schedule_type: old.schedule.schedule_type,
                schedule_spec: changes
                    .schedule_spec
                    .unwrap_or_else(|| old.schedule.schedule_spec.clone()),
                timezone: changes.timezone.unwrap_or_else(|| old.schedule.timezone.clone()),
            },
        };
        // Clients resend the schedule even if it has not changed, so only a changed schedule is validated. Otherwise a
        // task whose time has passed could not be renamed.
        let mut patch = if definition.schedule == old.schedule {
            CronPatch::default()
        } else {
            definition.schedule.to_cron_fields()?
        };
        patch.metadata = single_entry(DEFINITION_KEY, json::to_value(&definition));
        if let Some(prompt) = changes.prompt {
            patch.payload = single_entry("input", run_input(&prompt)?);
        }
        self.crons.update(id, patch).await?;
        self.get(id).await
    }

    /// Resumes or pauses a task. Runs that would have been due during the pause are skipped.
    pub async fn set_enabled(&self, id: CronId, enabled: bool) -> Result<ScheduledTask> {
        self.check_is_task(id).await?;
        let patch = CronPatch {
            enabled: Some(enabled),
            ..CronPatch::default()
        };
        self.crons.update(id, patch).await?;
        self.get(id).await
    }

    /// Starts a run now, even if the task is paused.
    pub async fn trigger(&self, id: CronId) -> Result<()> {
        self.check_is_task(id).await?;
        self.crons
            .run_now(id, single_entry(MANUAL_TRIGGER_KEY, true.into()))
            .await?;
        Ok(())
    }

    /// Deletes a task, but not the threads that its runs used.
    pub async fn delete(&self, id: CronId) -> Result<()> {
        self.check_is_task(id).await?;
        Ok(self.crons.delete(id).await?)
    }

    /// Lists the task's latest runs, newest first.
    pub async fn latest_runs(&self, id: CronId) -> Result<Vec<ScheduledTaskRun>> {
        let limit = Limit::try_from(MAX_LISTED_RUNS).expect("it is within the bounds");
        let runs = self.crons.runs(id, limit).await?;
        // This fails if the cron is not a task.
        Definition::of(&runs.cron)?;
        Ok(runs.latest.iter().map(|run| ScheduledTaskRun::new(id, run)).collect())
    }

    async fn check_is_task(&self, id: CronId) -> Result<()> {
        Definition::of(&self.crons.get(id).await?).map(drop)
    }
}

impl Definition {
    fn of(cron: &Cron) -> Result<Self> {
        let definition = cron
            .metadata
            .get(DEFINITION_KEY)
            .and_then(|value| Self::deserialize(value).ok());
        definition.ok_or_else(|| GatewayError::NotFound(format!("The cron {} is not a scheduled task", cron.cron_id)))
    }
}

impl ContextMode {
    fn of(thread_id: Option<ThreadId>) -> Self {
        match thread_id {
            Some(_) => Self::ReuseThread,
            None => Self::FreshThreadPerRun,
        }
    }
}

fn checked_title(title: &str) -> Result<String> {
    let title = title.trim();
    if !(1..=MAX_TITLE_CHARS).contains(&title.chars().count()) {
        return Err(invalid(&format!("title: must have 1 to {MAX_TITLE_CHARS} characters")));
    }
    Ok(title.to_owned())
}

fn run_input(prompt: &str) -> Result<Value> {
    if prompt.trim().is_empty() {
        return Err(invalid("prompt: it is blank"));
    }
    Ok(json!({"messages": [{"type": "human", "content": prompt}]}))
}

fn single_entry(key: &str, value: Value) -> JsonObject {
    JsonObject::from_iter([(key.to_owned(), value)])
}

fn invalid(detail: &str) -> GatewayError {
    GatewayError::Invalid(detail.to_owned())
}
