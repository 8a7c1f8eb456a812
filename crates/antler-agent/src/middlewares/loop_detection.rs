//! Warns a model that keeps repeating its tool calls, and ends the turn if it does not stop.

use antler_config::LoopDetectionConfig;
use antler_graph::{Context, GraphError, Middleware, ModelResponse, NextModel};
use antler_model::ChatRequest;
use antler_protocol::{Message, Reply, SharedMessage, State, ToolCall, Update};
use async_trait::async_trait;

use super::notes::Notes;
use crate::prompts::{self, fill};
use crate::transcript::current_turn;

const WARNINGS: Notes = Notes::named("_loop_warnings");
const FINISH_REASON: &str = "finish_reason";
const LOOP_DETECTED: &str = "loop_detected";

pub(crate) struct LoopDetection {
    pub(crate) limits: LoopDetectionConfig,
}

#[async_trait]
impl Middleware for LoopDetection {
    fn name(&self) -> &'static str {
        "LoopDetectionMiddleware"
    }

    async fn wrap_model_call(
        &self,
        mut request: ChatRequest,
        state: &State,
        context: &Context,
        next: NextModel<'_>,
    ) -> Result<ModelResponse, GraphError> {
        WARNINGS.show(&mut request.messages, state);
        next.run(request, state, context).await
    }

    async fn after_model(&self, message: &mut Message, state: &State, _: &Context) -> Result<Update, GraphError> {
        match check(message, current_turn(state.messages()), &self.limits) {
            Verdict::NoLoop => {}
            Verdict::Warn(pattern) => {
                return Ok(WARNINGS.write(message, fill(prompts::LOOP_WARNING, &[("pattern", &pattern)])));
            }
            Verdict::Stop(pattern) => stop(message, &pattern),
        }
        Ok(Update::default())
    }
}

pub(crate) fn was_stopped_looping(reply: &Message) -> bool {
    reply
        .response_metadata
        .get(FINISH_REASON)
        .is_some_and(|reason| reason == LOOP_DETECTED)
}

fn stop(message: &mut Message, pattern: &str) {
    if let Some(reply) = message.as_reply_mut() {
        reply.tool_calls.clear();
        reply.invalid_tool_calls.clear();
    }
    let note = fill(prompts::LOOP_STOP, &[("pattern", pattern)]);
    message.content = format!("{}\n\n{note}", message.text()).trim_start().into();
    message
        .response_metadata
        .insert(FINISH_REASON.to_owned(), LOOP_DETECTED.into());
}

/// The text describes the repetition, such as "made the same call 3 times".
#[derive(Debug)]
enum Verdict {
    NoLoop,
    Warn(String),
    Stop(String),
}

fn check(message: &Message, turn: &[SharedMessage], limits: &LoopDetectionConfig) -> Verdict {
    let Some(reply) = message.as_reply() else {
        return Verdict::NoLoop;
    };
    if !message.calls_tools() {
        return Verdict::NoLoop;
    }
    let repeats = occurrences(reply, turn, limits.window_size);
    let describe_repeats = || format!("made the same tool call {repeats} times");
    if repeats >= limits.hard_limit {
        return Verdict::Stop(describe_repeats());
    }
    if let Some(pattern) = overuse(reply, turn, limits.tool_freq_hard_limit) {
        return Verdict::Stop(pattern);
    }
    if repeats == limits.warn_threshold {
        return Verdict::Warn(describe_repeats());
    }
    overuse(reply, turn, limits.tool_freq_warn).map_or(Verdict::NoLoop, Verdict::Warn)
}

/// How many of the last `window` replies, including this one, make the same calls. Counting stops where other work
/// changed the calls' results, because running the tests after each edit is not a loop.
fn occurrences(reply: &Reply, turn: &[SharedMessage], window: usize) -> usize {
    let exchanges = turn.chunk_by(|_, next| next.as_tool_result().is_some());
    let mut count = 1;
    let mut later_results = None;
    let mut other_work_between = false;
    for exchange in exchanges.rev().take(window - 1) {
        if !exchange[0].as_reply().is_some_and(|earlier| same_calls(earlier, reply)) {
            other_work_between = true;
            continue;
        }
        let results: Vec<_> = exchange[1..].iter().map(|result| &result.content).collect();
        if other_work_between && later_results.is_some_and(|later| later != results) {
            break;
        }
        count += 1;
        later_results = Some(results);
        other_work_between = false;
    }
    count
}

fn same_calls(a: &Reply, b: &Reply) -> bool {
    let covers = |a: &Reply, b: &Reply| {
        let mut malformed = a.invalid_tool_calls.iter().map(|call| &call.name);
        a.tool_calls
            .iter()
            .all(|call| b.tool_calls.iter().any(|other| same_call(call, other)))
            && malformed.all(|name| b.invalid_tool_calls.iter().any(|other| other.name == *name))
    };
    covers(a, b) && covers(b, a)
}

/// Whether `b` has the arguments of `a`. The `description` argument is only a label for the user, so it is ignored.
fn same_call(a: &ToolCall, b: &ToolCall) -> bool {
    a.name == b.name
        && a.args
            .iter()
            .all(|(key, value)| key == "description" || b.args.get(key) == Some(value))
}

/// Describes the overuse, if this reply brings some tool's number of calls in this turn up to `limit`.
fn overuse(reply: &Reply, turn: &[SharedMessage], limit: Option<usize>) -> Option<String> {
    let limit = limit?;
    reply.tool_calls.iter().find_map(|call| {
        let is_same_tool = |other: &&ToolCall| other.name == call.name;
        let before = turn
            .iter()
            .flat_map(|message| message.tool_calls())
            .filter(is_same_tool)
            .count();
        let after = before + reply.tool_calls.iter().filter(is_same_tool).count();
        (before < limit && limit <= after).then(|| format!("called `{}` {after} times", call.name))
    })
}

#[cfg(test)]
mod tests {
    use antler_protocol::{Role, ToolStatus};
    use serde_json::{from_value, json};

    use super::*;

    const LIMITS: LoopDetectionConfig = LoopDetectionConfig {
        enabled: true,
        warn_threshold: 3,
        hard_limit: 5,
        window_size: 20,
        tool_freq_warn: Some(30),
        tool_freq_hard_limit: Some(50),
    };

    /// A mark for the verdict on each of the (command, result) steps.
    fn verdicts(steps: impl IntoIterator<Item = (String, String)>) -> String {
        let mut turn = Vec::<SharedMessage>::new();
        let marks = steps.into_iter().map(|(command, result)| {
            let args = from_value(json!({"command": command, "description": turn.len()})).unwrap();
            let tool_calls = vec![ToolCall {
                id: "c".into(),
                name: "bash".into(),
                args,
            }];
            let message = Message::new(
                Role::Ai(Reply {
                    tool_calls,
                    ..Reply::default()
                }),
                "",
            );
            let verdict = check(&message, &turn, &LIMITS);
            turn.extend([
                message.into(),
                Message::tool("c", "bash", ToolStatus::Success, result).into(),
            ]);
            match verdict {
                Verdict::NoLoop => '.',
                Verdict::Warn(_) => 'W',
                Verdict::Stop(_) => 'S',
            }
        });
        marks.collect()
    }

    #[test]
    fn repeats_are_a_loop_unless_other_work_changes_their_results() {
        for (commands, results, expected) in [
            ("aaaaa", "11111", "..W.S"),
            ("aaaaa", "12345", "..W.S"),
            ("ababababa", "111111111", "....WW..S"),
            ("tatbtctdtet", "1.2.3.4.5.6", "..........."),
        ] {
            let steps = commands
                .chars()
                .map(String::from)
                .zip(results.chars().map(String::from));
            assert_eq!(verdicts(steps), expected, "{commands}");
        }
    }

    #[test]
    fn one_tool_can_be_used_only_so_often() {
        let marks = verdicts((0..50).map(|n| (n.to_string(), String::new())));
        assert_eq!(
            marks.match_indices(['W', 'S']).collect::<Vec<_>>(),
            [(29, "W"), (49, "S")]
        );
    }
}
