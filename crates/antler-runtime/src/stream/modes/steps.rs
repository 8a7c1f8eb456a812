//! The modes that show the machine at work: `tasks`, `checkpoints`, and `debug`, which wraps both.

use antler_protocol::{Checkpoint, CheckpointId, Snapshot, State, Timestamp};
use serde_json::{Value, json};

use super::{Mode, Moment, Outbox};
use crate::execution::Outcome;
use crate::stream::event::{Filling, hole};

pub(super) struct Tasks;

impl Mode for Tasks {
    fn tell(&mut self, moment: &Moment<'_>, out: &mut Outbox) {
        if let Some(report) = Report::of_task(moment) {
            out.send_around("tasks", &report.payload, report.filling);
        }
    }
}

pub(super) struct Checkpoints;

impl Mode for Checkpoints {
    fn tell(&mut self, moment: &Moment<'_>, out: &mut Outbox) {
        if let Some(report) = Report::of_checkpoint(moment, out) {
            out.send_around("checkpoints", &report.payload, report.filling);
        }
    }
}

pub(super) struct Debug;

impl Mode for Debug {
    fn tell(&mut self, moment: &Moment<'_>, out: &mut Outbox) {
        if let Some(Report { kind, step, payload, filling }) =
            Report::of_task(moment).or_else(|| Report::of_checkpoint(moment, out))
        {
            let data = json!({"type": kind, "step": step, "timestamp": Timestamp::now(), "payload": payload});
            out.send_around("debug", &data, filling);
        }
    }
}

struct Report {
    kind: &'static str,
    step: i64,
    /// With a hole for `filling`.
    payload: Value,
    filling: Filling,
}

impl Report {
    fn of_task(moment: &Moment<'_>) -> Option<Self> {
        match *moment {
            Moment::StepStarted { task, state } => {
                let triggers = [format!("branch:to:{}", task.node)];
                let payload = json!({"id": task.task_id, "name": task.node, "input": hole(), "triggers": triggers});
                Some(Self { kind: "task", step: task.step, payload, filling: Filling::State(state.clone()) })
            }
            Moment::StepEnded { task, update, stop } => {
                let (error, interrupts) = match stop {
                    Some(Outcome::Failed(error)) => (Some(error), &[][..]),
                    Some(Outcome::Paused(question)) => (None, question.as_slice()),
                    _ => (None, &[][..]),
                };
                let payload = json!({"id": task.task_id, "name": task.node, "result": hole(), "error": error, "interrupts": interrupts});
                Some(Self { kind: "task_result", step: task.step, payload, filling: Filling::update(update) })
            }
            _ => None,
        }
    }

    fn of_checkpoint(moment: &Moment<'_>, out: &Outbox) -> Option<Self> {
        let Moment::Checkpoint { checkpoint, state } = *moment else { return None };
        let Checkpoint { id, parent, step, .. } = *checkpoint;
        let thread_id = out.run.thread_id;
        let config = |id: CheckpointId| json!({"configurable": {"thread_id": thread_id, "checkpoint_ns": "", "checkpoint_id": id}});
        let snapshot = Snapshot::new(thread_id, checkpoint, State::default());
        let payload = json!({
            "config": config(id),
            "parent_config": parent.map(config),
            "checkpoint": snapshot.checkpoint,
            "parent_checkpoint": snapshot.parent_checkpoint,
            "values": hole(),
            "metadata": snapshot.metadata,
            "next": snapshot.next,
            "tasks": snapshot.tasks,
        });
        Some(Self { kind: "checkpoint", step, payload, filling: Filling::State(state.clone()) })
    }
}
