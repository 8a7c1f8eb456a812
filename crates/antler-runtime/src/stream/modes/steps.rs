//! The modes that report the graph's steps: `tasks`, `checkpoints`, and `debug`, which includes both.

use antler_protocol::{Checkpoint, CheckpointId, Snapshot, State, Timestamp};
use serde_json::{Value, json};

use super::{EventBuffer, ModeEncoder, RunEvent};
use crate::outcome::RunOutcome;
use crate::stream::event::{Payload, placeholder};

pub(super) struct Tasks;

impl ModeEncoder for Tasks {
    fn encode(&mut self, run_event: &RunEvent<'_>, out: &mut EventBuffer) {
        if let Some(step_event) = StepEvent::from_task(run_event) {
            out.send_with_payload("tasks", &step_event.data, step_event.payload);
        }
    }
}

pub(super) struct Checkpoints;

impl ModeEncoder for Checkpoints {
    fn encode(&mut self, run_event: &RunEvent<'_>, out: &mut EventBuffer) {
        if let Some(step_event) = StepEvent::from_checkpoint(run_event, out) {
            out.send_with_payload("checkpoints", &step_event.data, step_event.payload);
        }
    }
}

pub(super) struct Debug;

impl ModeEncoder for Debug {
    fn encode(&mut self, run_event: &RunEvent<'_>, out: &mut EventBuffer) {
        if let Some(StepEvent {
            kind,
            step,
            data,
            payload,
        }) = StepEvent::from_task(run_event).or_else(|| StepEvent::from_checkpoint(run_event, out))
        {
            let data = json!({"type": kind, "step": step, "timestamp": Timestamp::now(), "payload": data});
            out.send_with_payload("debug", &data, payload);
        }
    }
}

struct StepEvent {
    kind: &'static str,
    step: i64,
    /// The event's data, with a placeholder for `payload`.
    data: Value,
    payload: Payload,
}

impl StepEvent {
    fn from_task(run_event: &RunEvent<'_>) -> Option<Self> {
        match *run_event {
            RunEvent::StepStarted { task, state } => {
                let triggers = [format!("branch:to:{}", task.node)];
                let data = json!({"id": task.task_id, "name": task.node, "input": placeholder(), "triggers": triggers});
                Some(Self {
                    kind: "task",
                    step: task.step,
                    data,
                    payload: Payload::state(state),
                })
            }
            RunEvent::StepEnded { task, update, stop } => {
                let error = match stop {
                    Some(RunOutcome::Failed(error)) => Some(error),
                    _ => None,
                };
                let interrupts = match stop {
                    Some(RunOutcome::Paused(interrupt)) => interrupt.as_slice(),
                    _ => &[],
                };
                let data = json!({"id": task.task_id, "name": task.node, "result": placeholder(), "error": error, "interrupts": interrupts});
                Some(Self {
                    kind: "task_result",
                    step: task.step,
                    data,
                    payload: Payload::update(update),
                })
            }
            _ => None,
        }
    }

    fn from_checkpoint(run_event: &RunEvent<'_>, out: &EventBuffer) -> Option<Self> {
        let RunEvent::Checkpoint { checkpoint, state } = *run_event else {
            return None;
        };
        let Checkpoint { id, parent, step, .. } = *checkpoint;
        let thread_id = out.run.thread_id;
        let config = |id: CheckpointId| json!({"configurable": {"thread_id": thread_id, "checkpoint_ns": "", "checkpoint_id": id}});
        let snapshot = Snapshot::new(thread_id, checkpoint, State::default());
        let data = json!({
            "config": config(id),
            "parent_config": parent.map(config),
            "checkpoint": snapshot.checkpoint,
            "parent_checkpoint": snapshot.parent_checkpoint,
            "values": placeholder(),
            "metadata": snapshot.metadata,
            "next": snapshot.next,
            "tasks": snapshot.tasks,
        });
        Some(Self {
            kind: "checkpoint",
            step,
            data,
            payload: Payload::state(state),
        })
    }
}
