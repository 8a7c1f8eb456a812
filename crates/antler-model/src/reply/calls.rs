//! Joins the pieces of a reply's tool calls, however the provider labels them.

use antler_protocol::{InvalidToolCall, JsonObject, Reply, SharedMessage, ToolCall, ToolCallDelta};
use serde::de::IgnoredAny;

use super::{CONTENT_FILTER, LENGTH};

pub(crate) fn new_call_id() -> String {
    format!("call_{}", uuid::Uuid::new_v4().simple())
}

/// A stretch of a call. What the provider left out is empty.
#[derive(Default)]
pub(crate) struct CallFragment<'a> {
    pub(crate) index: Option<u64>,
    pub(crate) id: &'a str,
    pub(crate) name: &'a str,
    pub(crate) args: &'a str,
    /// Fields that the provider wants back with the call.
    pub(crate) extra: JsonObject,
}

pub(super) struct Calls<'a> {
    history: &'a [SharedMessage],
    calls: Vec<Call>,
}

#[derive(Default)]
struct Call {
    given_index: Option<u64>,
    given_id: String,
    /// The given id, unless that is missing or taken.
    id: String,
    name: String,
    args: String,
    extra: JsonObject,
}

impl<'a> Calls<'a> {
    pub(super) fn after(history: &'a [SharedMessage]) -> Self {
        Self { history, calls: Vec::new() }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.calls.is_empty()
    }

    /// Takes a piece in, and returns what clients should see of it.
    pub(super) fn push<'s>(&'s mut self, piece: CallFragment<'s>) -> Option<ToolCallDelta<'s>> {
        let known = self.continued_by(&piece);
        if known.is_none() && [piece.id, piece.name, piece.args].iter().all(|field| field.is_empty()) {
            self.calls.last_mut()?.extra.extend(piece.extra);
            return None;
        }
        let index = known.unwrap_or_else(|| self.open(&piece));
        let call = &mut self.calls[index];
        let names_it = call.name.is_empty() && !piece.name.is_empty();
        if names_it {
            piece.name.clone_into(&mut call.name);
        }
        call.args.push_str(piece.args);
        call.extra.extend(piece.extra);
        let id = known.is_none().then_some(call.id.as_str());
        let delta = ToolCallDelta { index, id, name: names_it.then_some(piece.name), args: piece.args };
        (id.is_some() || names_it || !piece.args.is_empty()).then_some(delta)
    }

    /// The call that `piece` belongs to: by its id, else by its index, else the last one.
    fn continued_by(&self, piece: &CallFragment<'_>) -> Option<usize> {
        let same_index =
            |call: &Call| piece.index.is_none() || call.given_index.is_none_or(|own| piece.index == Some(own));
        let same_id = |call: &Call| piece.id.is_empty() || call.given_id == piece.id;
        if piece.name.is_empty() {
            // A call begins with its name, so a nameless piece with a fresh id is from a server that labels each anew.
            let unfinished = |call: &Call| same_index(call) && !call.is_whole();
            let found = self.calls.iter().rposition(|call| same_id(call) && same_index(call));
            return found.or_else(|| self.calls.iter().rposition(unfinished).filter(|_| !piece.args.is_empty()));
        }
        // Some servers repeat the name in every piece, and others send whole calls with nothing to tell them apart.
        let found = self.calls.iter().rposition(|call| same_id(call) && same_index(call))?;
        let call = &self.calls[found];
        let starts_over = piece.args.trim_start().starts_with('{') || piece.args.is_empty() && piece.id.is_empty();
        (call.name.is_empty() || call.name == piece.name && !(starts_over && call.is_whole())).then_some(found)
    }

    fn open(&mut self, piece: &CallFragment<'_>) -> usize {
        let mut earlier = self.history.iter().filter_map(|message| Some(&message.as_tool_result()?.tool_call_id));
        let taken = self.calls.iter().any(|call| call.id == piece.id) || earlier.any(|id| id == piece.id);
        let id = if taken || piece.id.trim().is_empty() { new_call_id() } else { piece.id.to_owned() };
        self.calls.push(Call { given_index: piece.index, given_id: piece.id.to_owned(), id, ..Call::default() });
        self.calls.len() - 1
    }

    /// The calls, sorted into those that may run and those that may not, and their extra fields by id.
    pub(super) fn finish(self, finish_reason: &str) -> (Reply, JsonObject) {
        let (mut reply, mut extras) = (Reply::default(), JsonObject::new());
        let count = self.calls.len();
        for (position, Call { id, name, args, mut extra, .. }) in (1..).zip(self.calls) {
            extra.retain(|_, value| !value.is_null());
            if !extra.is_empty() {
                extras.insert(id.clone(), extra.into());
            }
            // Arguments that parse prove nothing after a cut: some servers close the open quotes and braces.
            let parsed = match finish_reason {
                CONTENT_FILTER => Err("the provider's content filter stopped the reply".to_owned()),
                LENGTH if position == count => {
                    Err("the reply reached its token limit; send less in one call".to_owned())
                }
                _ if name.is_empty() => Err("the call names no tool".to_owned()),
                _ if args.trim().is_empty() => Ok(JsonObject::new()),
                _ => serde_json::from_str(&args).map_err(|error| format!("they are not a JSON object: {error}")),
            };
            match parsed {
                Ok(args) => reply.tool_calls.push(ToolCall { id, name, args }),
                Err(error) => reply.invalid_tool_calls.push(InvalidToolCall { id, name, args, error }),
            }
        }
        (reply, extras)
    }
}

impl Call {
    fn is_whole(&self) -> bool {
        self.args.trim_end().ends_with('}') && serde_json::from_str::<IgnoredAny>(&self.args).is_ok()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use antler_protocol::{Message, ToolStatus, json};

    use super::*;

    type Piece = (Option<u64>, &'static str, &'static str, &'static str);

    fn join(history: &[SharedMessage], pieces: &[Piece], finish_reason: &str) -> Reply {
        let mut calls = Calls::after(history);
        for &(index, id, name, args) in pieces {
            calls.push(CallFragment { index, id, name, args, ..CallFragment::default() });
        }
        calls.finish(finish_reason).0
    }

    #[test]
    fn two_calls_are_told_apart_under_every_labelling() {
        let (first, second, a, b) = (Some(0), Some(1), r#"{"a":1}"#, r#"{"b":2}"#);
        let (a1, a2, b1, b2) = (&a[..3], &a[3..], &b[..3], &b[3..]);
        let labellings: [&[Piece]; 10] = [
            &[(first, "x", "f", ""), (first, "", "", a), (second, "y", "f", ""), (second, "", "", b)],
            &[(first, "x", "f", a1), (second, "y", "f", b1), (first, "", "", a2), (second, "", "", b2)],
            &[(first, "x", "f", a1), (first, "", "", a2), (first, "y", "f", b1), (first, "", "", b2)],
            &[(None, "x", "f", a1), (None, "", "", a2), (None, "y", "f", b)],
            &[(None, "", "f", a), (None, "", "f", b)],
            &[(first, "", "f", a), (second, "", "f", b), (Some(2), "", "", "")],
            &[(first, "x", "f", a), (second, "x", "f", b)],
            &[(first, "x", "f", a1), (first, "x", "f", a2), (first, "x", "f", ""), (second, "y", "f", b)],
            &[(first, "p", "f", a1), (first, "q", "", a2), (second, "r", "f", b1), (second, "s", "", b2)],
            &[(first, "x", "", ""), (first, "", "f", a), (second, "y", "", ""), (second, "", "f", b)],
        ];
        for pieces in labellings {
            let reply = join(&[], pieces, "stop");
            let calls: Vec<_> =
                reply.tool_calls.iter().map(|call| call.name.clone() + &json::to_text(&call.args)).collect();
            assert_eq!(
                (calls, reply.invalid_tool_calls),
                (vec![format!("f{a}"), format!("f{b}")], vec![]),
                "{pieces:?}"
            );
            let ids: HashSet<_> = reply.tool_calls.iter().map(|call| &call.id).filter(|id| !id.is_empty()).collect();
            assert_eq!(ids.len(), 2, "{pieces:?}");
        }
    }

    #[test]
    fn only_whole_calls_may_run() {
        for (name, args, finish_reason, runnable) in [
            ("f", "", "stop", 2),
            ("f", "[1]", "stop", 1),
            ("f", "{\"a\": \"b", "stop", 1),
            ("", "{}", "stop", 1),
            ("f", "{}", LENGTH, 1),
            ("f", "{}", CONTENT_FILTER, 0),
        ] {
            let reply = join(&[], &[(Some(0), "x", "f", "{}"), (Some(1), "y", name, args)], finish_reason);
            assert_eq!((reply.tool_calls.len(), reply.invalid_tool_calls.len()), (runnable, 2 - runnable), "{args}");
        }
    }

    #[test]
    fn an_id_from_an_earlier_turn_is_replaced() {
        let history = [Message::tool("call_0", "f", ToolStatus::Success, "").into()];
        assert_ne!(join(&history, &[(None, "call_0", "f", "")], "stop").tool_calls[0].id, "call_0");
    }
}
