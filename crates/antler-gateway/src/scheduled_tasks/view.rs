//! Presents a cron and its runs in the JSON format of DeerFlow's scheduled tasks.

use antler_protocol::{Cron, CronId, Run, RunId, RunStatus, ThreadId, Timestamp};
use antler_runtime::CronRuns;
use serde::Serialize;
use utoipa::ToSchema;

use super::{ContextMode, Definition, MANUAL_TRIGGER_KEY, Schedule};

#[derive(Serialize, ToSchema)]
pub struct ScheduledTask {
    /// The id of its cron.
    id: CronId,
    title: String,
    prompt: String,
    #[serde(flatten)]
    schedule: Schedule,
    context_mode: ContextMode,
    thread_id: Option<ThreadId>,
    status: TaskStatus,
    /// Runs whose thread has been deleted are not counted.
    run_count: u64,
    next_run_at: Option<Timestamp>,
    last_run_at: Option<Timestamp>,
    last_run_id: Option<RunId>,
    last_thread_id: Option<ThreadId>,
    last_error: Option<String>,
    created_at: Timestamp,
    updated_at: Timestamp,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum TaskStatus {
    Enabled,
    Paused,
    Running,
    Completed,
    Failed,
    Cancelled,
}

#[derive(Serialize, ToSchema)]
pub struct ScheduledTaskRun {
    id: RunId,
    task_id: CronId,
    thread_id: ThreadId,
    run_id: RunId,
    trigger: Trigger,
    status: ScheduledTaskRunStatus,
    error: Option<String>,
    /// This, `created_at` and `started_at` are all the time at which the run was created.
    scheduled_for: Timestamp,
    created_at: Timestamp,
    started_at: Option<Timestamp>,
    finished_at: Option<Timestamp>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum Trigger {
    Scheduled,
    Manual,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum ScheduledTaskRunStatus {
    Queued,
    Running,
    Success,
    Failed,
    Interrupted,
}

impl ScheduledTask {
    pub(super) fn new(definition: Definition, runs: &CronRuns) -> Self {
        let cron = &runs.cron;
        let last = runs.latest.first();
        let input = cron.payload.get("input");
        let prompt = input.and_then(|input| input["messages"][0]["content"].as_str());
        Self {
            id: cron.cron_id,
            title: definition.title,
            prompt: prompt.unwrap_or_default().to_owned(),
            schedule: definition.schedule,
            context_mode: ContextMode::of(cron.thread_id),
            thread_id: cron.thread_id,
            status: TaskStatus::of(cron, last.map(|run| run.status)),
            run_count: runs.total,
            next_run_at: if cron.enabled { cron.next_run_date } else { None },
            last_run_at: last.map(|run| run.created_at),
            last_run_id: last.map(|run| run.run_id),
            last_thread_id: last.map(|run| run.thread_id),
            last_error: last.and_then(error_of),
            created_at: cron.created_at,
            updated_at: cron.updated_at,
        }
    }
}

impl TaskStatus {
    fn of(cron: &Cron, last_run: Option<RunStatus>) -> Self {
        match last_run {
            _ if !cron.enabled => Self::Paused,
            Some(RunStatus::Pending | RunStatus::Running) => Self::Running,
            _ if cron.next_run_date.is_some() => Self::Enabled,
            Some(RunStatus::Success) => Self::Completed,
            Some(RunStatus::Error | RunStatus::Timeout) => Self::Failed,
            Some(RunStatus::Interrupted) | None => Self::Cancelled,
        }
    }
}

impl ScheduledTaskRun {
    pub(super) fn new(task_id: CronId, run: &Run) -> Self {
        let is_manual = run.metadata.contains_key(MANUAL_TRIGGER_KEY);
        Self {
            id: run.run_id,
            task_id,
            thread_id: run.thread_id,
            run_id: run.run_id,
            trigger: if is_manual { Trigger::Manual } else { Trigger::Scheduled },
            status: match run.status {
                RunStatus::Pending => ScheduledTaskRunStatus::Queued,
                RunStatus::Running => ScheduledTaskRunStatus::Running,
                RunStatus::Success => ScheduledTaskRunStatus::Success,
                RunStatus::Error | RunStatus::Timeout => ScheduledTaskRunStatus::Failed,
                RunStatus::Interrupted => ScheduledTaskRunStatus::Interrupted,
            },
            error: error_of(run),
            scheduled_for: run.created_at,
            created_at: run.created_at,
            started_at: (run.status != RunStatus::Pending).then_some(run.created_at),
            finished_at: run.status.is_finished().then_some(run.updated_at),
        }
    }
}

fn error_of(run: &Run) -> Option<String> {
    run.error.as_ref().map(|error| error.message.clone())
}
