//! Steps a graph, with one checkpoint for each step, until it ends, pauses or is stopped.
//!
//! The loop derives all of its progress from the history, so resuming after a crash needs no special handling.

use std::collections::HashMap;
use std::sync::Arc;

use antler_graph::{Context, Graph, MODEL, Next, OpenSpan, Resume, RunConfig, RunHandle, START, Step, TaskInfo, Write};
use antler_protocol::{Durability, Interrupt, NodeSet, Run, RunError, Source, Task, Update};
use antler_storage::{Attempt, Claim, Steering};

use super::Worker;
use super::steering::{apply_steering, waiting_steering};
use crate::RuntimeError;
use crate::branch::{Author, Branch};
use crate::outage::retry_while_unavailable;
use crate::outcome::RunOutcome;
use crate::pending_step::pending_step;
use crate::recorder::Recorder;
use crate::runs::{RunInput, resume_at_head};
use crate::stream::{RunEvent, StateAt};

/// Why an attempt stops stepping its graph.
pub(super) enum Stop {
    Ended(RunOutcome),
    /// The server is shutting down. The next attempt resumes the run.
    Suspended,
}

/// Steering input is input that a client sends to a run in progress. An attempt drives its graph again if such input
/// arrives during the last step.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Pass {
    First,
    AfterSteering,
}

/// What the run does after a step.
enum AfterStep {
    Continue,
    End(RunOutcome),
}

pub(super) struct Driver<'a> {
    worker: &'a Worker,
    run: &'a Run,
    attempt: Attempt,
    pass: Pass,
    recorder: &'a Arc<Recorder>,
    graph: Box<dyn Graph>,
    branch: Branch,
    /// How many steps the run has taken, over all attempts.
    steps: u64,
    /// The input that is still to be applied. It is `None` if an earlier attempt applied it.
    input: Option<RunInput>,
    /// Whether the run continues from the thread's pending step, and so skips the breakpoint before that step.
    continues: bool,
}

impl<'a> Driver<'a> {
    pub(super) async fn new(
        worker: &'a Worker,
        claim: &'a Claim,
        pass: Pass,
        recorder: &'a Arc<Recorder>,
    ) -> Result<Self, RunError> {
        let run = &*claim.run;
        let factory = worker.graphs.factory(&run.kwargs.graph_id)?;
        let input = RunInput::parse(&run.kwargs, factory.graph_schema())?;
        let history = recorder.history();
        let continues = match &input {
            RunInput::Continue { update, .. } if update.is_empty() && history.head().is_none() => {
                return Err(RunError::new(
                    "EmptyInputError",
                    "the thread has no state to continue from; give an `input`",
                ));
            }
            RunInput::Continue { .. } => true,
            RunInput::Begin(_) => false,
        };
        let config = RunConfig {
            configurable: run.kwargs.config.configurable.clone().unwrap_or_default(),
            context: run.kwargs.context.clone(),
            env: Some(
                worker
                    .environments
                    .run_env_for(recorder.owner(), run.requester.as_deref()),
            ),
        };
        let graph = factory.build(&config).await?;

        let run_checkpoints = history
            .checkpoints()
            .iter()
            .rev()
            .take_while(|checkpoint| checkpoint.run_id == Some(run.run_id));
        // A root checkpoint does not count, because it is added before the run's input is applied.
        let has_applied_input = run_checkpoints.clone().any(|checkpoint| checkpoint.parent.is_some());
        let steps = run_checkpoints
            .filter(|checkpoint| checkpoint.source == Source::Loop)
            .count() as u64;
        let author = Author {
            run_id: Some(run.run_id),
            metadata: recorder.publisher().extend_metadata(graph.metadata()),
        };
        let from = if has_applied_input {
            None
        } else {
            run.kwargs.checkpoint_id
        };
        let branch = Branch::new(history, from, &factory.graph_schema().state, author)?;
        Ok(Self {
            worker,
            run,
            attempt: claim.attempt,
            pass,
            recorder,
            graph,
            branch,
            steps,
            input: if has_applied_input { None } else { Some(input) },
            continues,
        })
    }

    /// Steps the graph until the run stops. The `setup` span ends once the run's input is applied.
    pub(super) async fn drive(mut self, setup: OpenSpan) -> Result<Stop, RunError> {
        if self.pass == Pass::First {
            self.recorder.publish(&RunEvent::RunStarted);
        }
        let is_new_turn = matches!(self.input, Some(RunInput::Begin(_)));
        self.apply_input().await.inspect_err(|error| setup.fail(error))?;
        setup.end_or_discard();
        if is_new_turn {
            self.begin_next_step();
        } else {
            self.resume_pending_step().await?;
        }
        let kwargs = &self.run.kwargs;
        let server_limit = self.worker.environments.max_recursion_limit();
        let max_steps = kwargs
            .config
            .recursion_limit
            .map_or(server_limit, |requested| requested.get().min(server_limit));
        let includes = |nodes: &Option<NodeSet>, node: &str| nodes.as_ref().is_some_and(|nodes| nodes.contains(node));
        // A new turn has just applied the waiting steering input, together with its own input.
        let mut has_read_steering = is_new_turn;

        while let Some(node) = self.branch.tip().next.clone() {
            let is_resuming = self.continues && self.steps == 0;
            self.continues = false;
            if !is_resuming && includes(&kwargs.interrupt_before, &node) {
                return Ok(Stop::Ended(RunOutcome::Paused(None)));
            }
            if self.steps >= max_steps {
                let message = format!("the limit of {max_steps} steps was reached; run again without input to go on");
                return Err(RunError::new("GraphRecursionError", message));
            }
            if self.worker.tasks.is_suspending() {
                return Ok(Stop::Suspended);
            }
            if node == MODEL {
                if !has_read_steering && apply_steering(&self.worker.storage, self.recorder, &mut self.branch).await? {
                    self.begin_next_step();
                }
                has_read_steering = false;
            }
            if kwargs.durability == Durability::Sync {
                self.recorder.writer().save().await.map_err(RuntimeError::from)?;
            }
            let resume = if is_resuming {
                resume_at_head(kwargs, self.branch.history())
            } else {
                None
            };
            if let AfterStep::End(outcome) = self.step(&node, resume).await? {
                return Ok(Stop::Ended(outcome));
            }
            if self.branch.tip().next.is_some() && includes(&kwargs.interrupt_after, &node) {
                return Ok(Stop::Ended(RunOutcome::Paused(None)));
            }
        }
        self.run_closing_hooks().await.map(Stop::Ended)
    }

    /// Applies the run's input or command, and publishes the state that the run starts from.
    async fn apply_input(&mut self) -> Result<(), RunError> {
        match self.input.take() {
            Some(RunInput::Begin(input)) => return self.begin(input).await,
            Some(RunInput::Continue { update, goto }) => {
                self.branch.check_removals(&update)?;
                let has_command = !update.is_empty() || goto.is_some();
                if has_command || !self.branch.is_at_head() {
                    let next = goto.map_or_else(|| self.branch.tip().next.clone(), Next::into_node);
                    let source = if has_command { Source::Update } else { Source::Fork };
                    self.commit(source, update, next);
                }
            }
            None => {}
        }
        self.publish_state();
        Ok(())
    }

    async fn begin(&mut self, input: Update) -> Result<(), RunError> {
        self.branch.check_removals(&input)?;
        // An earlier run may have paused before it read its steering input. That input is older than this run's, so it
        // is applied first.
        let Steering { ids, update } = waiting_steering(&self.worker.storage, self.recorder).await?;
        let input = update.and(input);
        let begin_result = self
            .graph
            .begin(&self.branch.state().with(&input), &self.context(START, None))
            .await;
        // The input is saved even if the graph fails on it. `START` is then the next node, so that a run that continues
        // from here calls `Graph::begin` again.
        let (Step { writes, next }, outcome) = match begin_result {
            Ok(step) => (step, Ok(())),
            Err(error) => (
                Step {
                    writes: Vec::new(),
                    next: Next::Node(START.to_owned()),
                },
                Err(error.into()),
            ),
        };
        self.recorder.publish(&RunEvent::Writes(&writes));
        let has_steering = !ids.is_empty();
        self.recorder.writer().mark_steering_applied(ids);
        self.commit(Source::Input, input.and(Write::merge(&writes)), next.into_node());
        self.publish_state();
        if has_steering {
            self.recorder.writer().save().await.map_err(RuntimeError::from)?;
        }
        outcome
    }

    /// Loads the journal of the step that an earlier attempt or an earlier run left pending.
    async fn resume_pending_step(&self) -> Result<(), RuntimeError> {
        let step = pending_step(self.branch.history(), self.branch.tip().id);
        let earlier_entries = retry_while_unavailable(|| self.worker.storage.journal(self.attempt, step)).await?;
        self.recorder.journal().begin_step(step, earlier_entries);
        Ok(())
    }

    /// Starts the empty journal of the step that follows a new input or a completed step.
    fn begin_next_step(&self) {
        let tip = self.branch.tip();
        let history = self.branch.history();
        let repeats_node = tip
            .parent
            .and_then(|parent| history.get(parent))
            .is_some_and(|parent| parent.next == tip.next);
        // In the history, the repeats of a node that routes to itself look like one pending step. The next attempt will
        // look up the journal under that step's id, so the same id is used here.
        let step = if repeats_node {
            pending_step(history, tip.id)
        } else {
            tip.id
        };
        self.recorder.journal().begin_step(step, HashMap::new());
    }

    /// Runs one node.
    async fn step(&mut self, node: &str, resume: Option<Resume>) -> Result<AfterStep, RunError> {
        let context = self.context(node, resume);
        let task = context.task();
        let state = self.branch.state();
        self.recorder.publish(&RunEvent::StepStarted {
            task,
            state: &self.state_at_tip(),
        });
        let step_result = match node {
            START => self.graph.begin(state, &context).await,
            _ => self.graph.step(node, state, &context).await,
        };
        let Step { writes, next } = step_result.map_err(RunError::from).inspect_err(|error| {
            self.recorder.publish(&RunEvent::StepEnded {
                task,
                update: &Update::default(),
                stop: Some(&RunOutcome::Failed(error.clone())),
            });
        })?;
        let is_complete = matches!(next, Next::Node(_) | Next::End);
        let (next, stop) = match next {
            Next::Node(next) if self.recorder.cancellation().is_cancelled() => {
                (Some(next), Some(RunOutcome::Cancelled))
            }
            Next::Node(next) => (Some(next), None),
            Next::End => (None, None),
            Next::Cancelled => (Some(node.to_owned()), Some(RunOutcome::Cancelled)),
            Next::Interrupt(value) => {
                let interrupt = Interrupt {
                    id: task.task_id.simple().to_string(),
                    value,
                };
                (Some(node.to_owned()), Some(RunOutcome::Paused(Some(interrupt))))
            }
        };
        let update = Write::merge(&writes);
        self.recorder.publish(&RunEvent::Writes(&writes));
        self.recorder.publish(&RunEvent::StepEnded {
            task,
            update: &update,
            stop: stop.as_ref(),
        });
        let stopped_without_progress = stop.is_some() && update.is_empty() && next.as_deref() == Some(node);
        if !stopped_without_progress {
            self.steps += 1;
            self.commit_and_publish_state(update, next);
        }
        if is_complete {
            let history = self.branch.history();
            let is_inherited = |step| {
                history
                    .get(step)
                    .is_some_and(|checkpoint| checkpoint.run_id != Some(self.run.run_id))
            };
            self.recorder.journal().complete_step(is_inherited);
            self.begin_next_step();
        }
        Ok(stop.map_or(AfterStep::Continue, AfterStep::End))
    }

    /// Runs the graph's closing hooks, such as `after_agent`, unless the run took no step.
    async fn run_closing_hooks(&mut self) -> Result<RunOutcome, RunError> {
        if self.steps == 0 {
            return Ok(RunOutcome::Completed);
        }
        let context = self.context(antler_graph::END, None);
        let finished = context
            .unless_cancelled(self.graph.finish(self.branch.state(), &context))
            .await;
        let Some(writes) = finished.transpose()? else {
            return Ok(RunOutcome::Cancelled);
        };
        if !writes.is_empty() {
            self.recorder.publish(&RunEvent::Writes(&writes));
            self.commit_and_publish_state(Write::merge(&writes), None);
        }
        Ok(RunOutcome::Completed)
    }

    fn commit(&mut self, source: Source, update: Update, next: Option<String>) {
        self.branch.add_checkpoint(source, update, next);
        self.recorder.extend_history(self.branch.history());
    }

    fn commit_and_publish_state(&mut self, update: Update, next: Option<String>) {
        self.commit(Source::Loop, update, next);
        if self.branch.tip().update.is_visible() {
            self.publish_state();
        }
    }

    fn publish_state(&self) {
        self.recorder.publish(&RunEvent::State(&self.state_at_tip()));
    }

    fn state_at_tip(&self) -> StateAt {
        StateAt {
            checkpoint_id: self.branch.tip().id,
            state: self.branch.state().clone(),
        }
    }

    fn context(&self, node: &str, resume: Option<Resume>) -> Context {
        let tip = self.branch.tip();
        let task = TaskInfo {
            namespace: String::new(),
            node: node.to_owned(),
            step: tip.step + 1,
            task_id: Task::id_after(tip.id),
        };
        Context::new(self.recorder.clone(), task, resume)
    }
}
