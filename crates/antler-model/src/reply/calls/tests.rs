use std::collections::HashSet;

use antler_protocol::{Message, ToolStatus, json};

use super::*;
use crate::testing::request;

/// The index, id, name and arguments of a [`CallFragment`].
type Fragment = (Option<u64>, &'static str, &'static str, &'static str);

/// Joins the fragments, and checks that each call was streamed to clients once.
fn join(history: &[Message], fragments: &[Fragment], finish_reason: &str) -> Reply {
    let request = request(history.to_vec());
    let mut calls = Calls::new(&request);
    let mut emitted = 0;
    for &(index, id, name, args) in fragments {
        let delta = calls.push(CallFragment {
            index,
            id,
            name,
            args,
            ..CallFragment::default()
        });
        emitted += usize::from(delta.is_some_and(|delta| delta.id.is_some()));
    }
    calls.resolve_repeats(&mut |_| emitted += 1);
    let reply = calls.finish(finish_reason).0;
    assert_eq!(
        emitted,
        reply.tool_calls.len() + reply.invalid_tool_calls.len(),
        "{fragments:?}"
    );
    reply
}

#[test]
fn a_call_that_is_repeated_or_split_is_one_call() {
    let (first, second) = (Some(0), Some(1));
    let args = r#"{"a":1}"#;
    let (head, tail) = args.split_at(3);
    let streams: [&[Fragment]; 12] = [
        &[
            (first, "x", "bash", head),
            (first, "", "", tail),
            (first, "x", "bash", args),
        ],
        &[
            (first, "x", "bash", args),
            (first, "x", "bash", head),
            (first, "", "", tail),
        ],
        &[(first, "x", "bash", args), (second, "x", "bash", r#"{"a": 1}"#)],
        &[(first, "x", "bash", args), (second, "x", "bash", "")],
        &[(first, "", "bash", args), (first, "", "bash", args)],
        &[(first, "x", "bash", args), (first, "", "", args)],
        &[(first, "x", "bash", "{}"), (first, "", "", head), (first, "", "", tail)],
        &[(first, "x", "bash", "{}"), (first, "x", "bash", args)],
        &[
            (first, "x", "bash", head),
            (first, "", "", r#"{"a":"#),
            (first, "", "", args),
        ],
        &[
            (first, "x", "bash", ""),
            (second, "", "", head),
            (Some(2), "", "", tail),
        ],
        &[(first, "x", "ba", ""), (first, "", "sh", ""), (first, "", "", args)],
        &[(first, "", "", args), (second, "x", "bash", "")],
    ];
    for fragments in streams {
        let reply = join(&[], fragments, "stop");
        let calls = Vec::from_iter(
            reply
                .tool_calls
                .iter()
                .map(|call| (&*call.name, json::to_text(&call.args))),
        );
        assert_eq!(
            (calls, reply.invalid_tool_calls),
            (vec![("bash", args.into())], vec![]),
            "{fragments:?}"
        );
    }
}

#[test]
fn identical_calls_with_distinct_or_missing_ids_and_indexes_are_all_kept() {
    for ids_and_indexes in [
        [(Some(0), "x"), (Some(0), "y")],
        [(Some(0), ""), (Some(1), "")],
        [(None, ""), (None, "")],
    ] {
        let reply = join(
            &[],
            &ids_and_indexes.map(|(index, id)| (index, id, "bash", r#"{"a":1}"#)),
            "stop",
        );
        assert_eq!(reply.tool_calls.len(), 2, "{ids_and_indexes:?}");
    }
}

#[test]
fn two_calls_stay_separate_whatever_their_ids_and_indexes() {
    let (first, second) = (Some(0), Some(1));
    let a = r#"{"a":1}"#;
    let b = r#"{"b":2}"#;
    let (a1, a2) = a.split_at(3);
    let (b1, b2) = b.split_at(3);
    let streams: [&[Fragment]; 12] = [
        &[
            (first, "x", "f", a),
            (first, "y", "f", ""),
            (second, "", "", b1),
            (second, "", "", b2),
        ],
        &[
            (first, "x", "f", ""),
            (second, "y", "f", ""),
            (first, "", "", a),
            (first, "", "", b),
        ],
        &[
            (first, "x", "f", ""),
            (first, "", "", a),
            (second, "y", "f", ""),
            (second, "", "", b),
        ],
        &[
            (first, "x", "f", a1),
            (second, "y", "f", b1),
            (first, "", "", a2),
            (second, "", "", b2),
        ],
        &[
            (first, "x", "f", a1),
            (first, "", "", a2),
            (first, "y", "f", b1),
            (first, "", "", b2),
        ],
        &[(None, "x", "f", a1), (None, "", "", a2), (None, "y", "f", b)],
        &[(None, "", "f", a), (None, "", "f", b)],
        &[(first, "", "f", a), (second, "", "f", b), (Some(2), "", "", "")],
        &[(first, "x", "f", a), (second, "x", "f", b)],
        &[
            (first, "x", "f", a1),
            (first, "x", "f", a2),
            (first, "x", "f", ""),
            (second, "y", "f", b),
        ],
        &[
            (first, "p", "f", a1),
            (first, "q", "", a2),
            (second, "r", "f", b1),
            (second, "s", "", b2),
        ],
        &[
            (first, "x", "", ""),
            (first, "", "f", a),
            (second, "y", "", ""),
            (second, "", "f", b),
        ],
    ];
    for fragments in streams {
        let reply = join(&[], fragments, "stop");
        let calls: Vec<_> = reply
            .tool_calls
            .iter()
            .map(|call| call.name.clone() + &json::to_text(&call.args))
            .collect();
        assert_eq!(
            (calls, reply.invalid_tool_calls),
            (vec![format!("f{a}"), format!("f{b}")], vec![]),
            "{fragments:?}"
        );
        let ids: HashSet<_> = reply
            .tool_calls
            .iter()
            .map(|call| &call.id)
            .filter(|id| !id.is_empty())
            .collect();
        assert_eq!(ids.len(), 2, "{fragments:?}");
    }
}

#[test]
fn only_complete_calls_are_valid() {
    for (name, args, finish_reason, runnable) in [
        ("f", "", "stop", 2),
        ("f", "[1]", "stop", 1),
        ("f", r#"{"a":1}{"a":2}"#, "stop", 1),
        ("f", "{\"a\": \"b", "stop", 1),
        ("", "{}", "stop", 1),
        ("f", "{}", LENGTH, 1),
        ("f", "{}", CONTENT_FILTER, 0),
    ] {
        let reply = join(
            &[],
            &[(Some(0), "x", "f", "{}"), (Some(1), "y", name, args)],
            finish_reason,
        );
        assert_eq!(
            (reply.tool_calls.len(), reply.invalid_tool_calls.len()),
            (runnable, 2 - runnable),
            "{args}"
        );
    }
}

#[test]
fn an_id_from_an_earlier_turn_is_replaced() {
    let history = [Message::tool("call_0", "f", ToolStatus::Success, "")];
    assert_ne!(
        join(&history, &[(None, "call_0", "f", "")], "stop").tool_calls[0].id,
        "call_0"
    );
}
