//! Warns a model that keeps repeating its tool calls, and ends the turn if it does not stop.

use antler_config::LoopDetectionConfig;
use antler_graph::{Context, GraphError, Middleware, ModelResponse, NextModel};
use antler_model::ChatRequest;
use antler_protocol::finish_reason::LOOP_DETECTED;
use antler_protocol::{Message, Reply, SharedMessage, State, ToolCall, Update};
use async_trait::async_trait;

use super::long_results::SAVED_RESULTS_FOLDER;
use super::notes::Notes;
use crate::prompts::{self, fill};
use crate::transcript::current_turn;

const WARNINGS: Notes = Notes::named("_loop_warnings");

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
        WARNINGS.insert_into(&mut request.messages, state);
        next.run(request, state, context).await
    }

    async fn after_model(&self, message: &mut Message, state: &State, _: &Context) -> Result<Update, GraphError> {
        match check(message, current_turn(state.messages()), &self.limits) {
            LoopCheck::NoLoop => {}
            LoopCheck::Warn(pattern) => {
                return Ok(WARNINGS.write(message, fill(prompts::LOOP_WARNING, &[("pattern", &pattern)])));
            }
            LoopCheck::Stop(pattern) => stop(message, &pattern),
        }
        Ok(Update::default())
    }
}

pub(crate) fn was_stopped_by_loop_detection(reply: &Message) -> bool {
    reply.finish_reason() == Some(LOOP_DETECTED)
}

fn stop(message: &mut Message, pattern: &str) {
    if let Some(reply) = message.as_reply_mut() {
        reply.tool_calls.clear();
        reply.invalid_tool_calls.clear();
    }
    let note = fill(prompts::LOOP_STOP, &[("pattern", pattern)]);
    message.content = format!("{}\n\n{note}", message.text()).trim_start().into();
    message.set_finish_reason(LOOP_DETECTED);
}

/// The result of checking a reply for a loop. The string describes the repetition, such as "made the same tool call 3
/// times".
#[derive(Debug)]
enum LoopCheck {
    NoLoop,
    Warn(String),
    Stop(String),
}

fn check(message: &Message, turn: &[SharedMessage], limits: &LoopDetectionConfig) -> LoopCheck {
    let Some(reply) = message.as_reply() else {
        return LoopCheck::NoLoop;
    };
    if !message.calls_tools() {
        return LoopCheck::NoLoop;
    }
    // Repeated calls with new work between them get only a warning, because rerunning a check after each edit is not a
    // loop.
    let repeats = occurrences(reply, turn, limits.window_size);
    // A window of 1 holds only this reply. `occurrences` then counts only the repeats since the last new exchange, and
    // the earlier exchange that they repeat.
    let repeats_without_progress = occurrences(reply, turn, 1);
    let describe_repeats = || format!("made the same tool call {repeats} times");
    if repeats_without_progress >= limits.hard_limit {
        return LoopCheck::Stop(describe_repeats());
    }
    if let Some(pattern) = overuse(reply, turn, limits.tool_freq_hard_limit) {
        return LoopCheck::Stop(pattern);
    }
    if repeats == limits.warn_threshold || repeats_without_progress == limits.warn_threshold {
        return LoopCheck::Warn(describe_repeats());
    }
    overuse(reply, turn, limits.tool_freq_warn).map_or(LoopCheck::NoLoop, LoopCheck::Warn)
}

/// A reply that calls tools, followed by the results of its calls.
#[derive(Clone, Copy)]
struct Exchange<'a> {
    reply: &'a Reply,
    results: &'a [SharedMessage],
}

impl Exchange<'_> {
    fn repeats(&self, earlier: &Self) -> bool {
        same_calls(self.reply, earlier.reply)
            && self.results.len() == earlier.results.len()
            && std::iter::zip(self.results, earlier.results).all(|(a, b)| same_result(a, b))
    }
}

/// Counts how many times `reply`'s calls have been made without a change in their results, including this time.
///
/// It looks at the last `window` replies. If the last new exchange (one that repeats no earlier exchange) is further
/// back than that, it looks at all replies since that exchange, so that a cycle of any length is found.
fn occurrences(reply: &Reply, turn: &[SharedMessage], window: usize) -> usize {
    let exchanges: Vec<_> = turn
        .chunk_by(|_, next| next.as_tool_result().is_some())
        .filter_map(|messages| {
            let (first, results) = messages.split_first()?;
            Some(Exchange {
                reply: first.as_reply()?,
                results,
            })
        })
        .collect();
    let mut same_call_indices = (0..exchanges.len())
        .rev()
        .filter(|&index| same_calls(exchanges[index].reply, reply))
        .peekable();
    let Some(&latest) = same_call_indices.peek() else {
        return 1;
    };
    let is_new = |&index: &usize| {
        !exchanges[..index]
            .iter()
            .rev()
            .any(|earlier| exchanges[index].repeats(earlier))
    };
    let last_new = (0..exchanges.len()).rev().find(is_new).unwrap_or(0);
    let window_start = exchanges.len().saturating_sub(window - 1);

    let mut count = 1;
    // Every exchange after `last_new` is a repeat. The earlier exchange that it repeats is counted too, even if that
    // one is outside the window.
    let mut is_repeated_later = false;
    for index in same_call_indices {
        let is_in_range = index >= window_start || index > last_new || is_repeated_later;
        if !is_in_range || !exchanges[latest].repeats(&exchanges[index]) {
            break;
        }
        count += 1;
        is_repeated_later = index > last_new;
    }
    count
}

/// The file in which a long result is saved has a new name each time, so the lines that name it are ignored.
fn same_result(a: &Message, b: &Message) -> bool {
    let is_compared = |line: &&str| !line.contains(SAVED_RESULTS_FOLDER);
    a.text()
        .lines()
        .filter(is_compared)
        .eq(b.text().lines().filter(is_compared))
}

fn same_calls(a: &Reply, b: &Reply) -> bool {
    let is_subset = |a: &Reply, b: &Reply| {
        let has_call = |call: &ToolCall| b.tool_calls.iter().any(|other| is_subset_call(call, other));
        let mut malformed_names = a.invalid_tool_calls.iter().map(|call| &call.name);
        a.tool_calls.iter().all(has_call)
            && malformed_names.all(|name| b.invalid_tool_calls.iter().any(|other| other.name == *name))
    };
    is_subset(a, b) && is_subset(b, a)
}

/// Whether `b` calls the same tool as `a`, with all of `a`'s arguments. The `description` argument is only a label for
/// the user, so it is ignored.
fn is_subset_call(a: &ToolCall, b: &ToolCall) -> bool {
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

    /// The verdict on each (command, result) step, as one character: `.` for no loop, `W` to warn and `S` to stop.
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
                LoopCheck::NoLoop => '.',
                LoopCheck::Warn(_) => 'W',
                LoopCheck::Stop(_) => 'S',
            }
        });
        marks.collect()
    }

    #[test]
    fn repeats_are_a_loop_unless_their_results_change() {
        // Each position in the three strings is one step: its command, its result and the expected verdict.
        for (commands, results, expected) in [
            ("aaaaa", "11111", "..W.S"),
            ("aaaaa", "12345", "....."),
            ("aaaaaaa", "1233333", "....W.S"),
            ("tatbtctdtet", "1.1.1.1.1.1", "....W......"),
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
    fn a_cycle_that_is_longer_than_the_window_is_a_loop() {
        let marks = verdicts((0..49).map(|n| ((n % 12).to_string(), String::new())));
        assert_eq!((marks.find('W'), marks.find('S')), (Some(24), Some(48)));
    }

    #[test]
    fn a_call_that_recurs_between_new_work_is_not_a_loop() {
        let command = |n: usize| {
            if n.is_multiple_of(11) {
                "ls".to_owned()
            } else {
                n.to_string()
            }
        };
        let marks = verdicts((0..49).map(|n| (command(n), String::new())));
        assert!(!marks.contains('S'), "{marks}");
    }

    #[test]
    fn calls_to_one_tool_are_limited_per_turn() {
        let marks = verdicts((0..50).map(|n| (n.to_string(), String::new())));
        assert_eq!(
            marks.match_indices(['W', 'S']).collect::<Vec<_>>(),
            [(29, "W"), (49, "S")]
        );
    }
}
