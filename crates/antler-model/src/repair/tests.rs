use antler_protocol::{InvalidToolCall, JsonObject, Reply, ToolCall};
use fastrand::Rng;

use super::*;

fn ai_with_calls(ids: &[&str]) -> Message {
    let call = |id: &&str| ToolCall {
        id: (*id).into(),
        name: "f".into(),
        args: JsonObject::new(),
    };
    Message::new(
        Role::Ai(Reply {
            tool_calls: ids.iter().map(call).collect(),
            ..Reply::default()
        }),
        "",
    )
}

fn result(id: &str, text: &str) -> Message {
    Message::tool(id, "f", ToolStatus::Success, text)
}

/// Abbreviates a message: `a+b` makes the tool calls `a` and `b`, `a=1` is the result `1` of call `a`, and `a=?` is the
/// placeholder for a missing result. Any other message is shown as its text.
fn outline(message: &SharedMessage) -> String {
    match message.as_tool_result() {
        Some(result) => format!("{}={}", result.tool_call_id, message.text().replace(INTERRUPTED, "?")),
        None if message.calls_tools() => calls(message).map(|(id, _)| id).collect::<Vec<_>>().join("+"),
        None => message.text().replace('\n', ""),
    }
}

#[test]
fn each_kind_of_invalid_history_is_repaired() {
    let hi = || Message::human("hi");
    for (history, expected) in [
        (
            vec![ai_with_calls(&["a", "b"]), result("b", "2"), hi()],
            "a+b a=? b=2 hi",
        ),
        (vec![ai_with_calls(&["a"]), hi(), result("a", "1")], "a a=1 hi"),
        (vec![result("a", "1"), hi()], "hi"),
        (vec![ai_with_calls(&["a"]), result("a", "1"), result("a", "2")], "a a=1"),
        (
            vec![ai_with_calls(&["a"]), ai_with_calls(&["a"]), result("a", "2")],
            "a a=? call_1 call_1=2",
        ),
        (
            vec![ai_with_calls(&["", ""]), result("", "1"), result("", "2")],
            "call_0+call_1 call_0=1 call_1=2",
        ),
        (
            vec![hi(), Message::ai(" "), Message::system("rule")],
            "hi <system_message>rule</system_message>",
        ),
    ] {
        let history: Vec<_> = history.into_iter().map(SharedMessage::from).collect();
        assert_eq!(
            repair(history).iter().map(outline).collect::<Vec<_>>().join(" "),
            expected
        );
    }
}

fn random_message(rng: &mut Rng) -> SharedMessage {
    let id = |rng: &mut Rng| rng.choice(["", "a", "b", "c", "call_1", "call_2"]).unwrap();
    let text = rng.choice(["", " ", "words"]).unwrap();
    let message = match rng.u8(..8) {
        0 => Message::human(text),
        1 => Message::system(text),
        2 => Message::ai(text),
        3 | 4 => {
            let mut message = ai_with_calls(&(0..rng.u8(..4)).map(|_| id(rng)).collect::<Vec<_>>());
            let malformed = InvalidToolCall {
                id: id(rng).into(),
                name: text.into(),
                args: "{".into(),
                error: "cut".into(),
            };
            message
                .as_reply_mut()
                .unwrap()
                .invalid_tool_calls
                .extend(rng.bool().then_some(malformed));
            message
        }
        _ => result(id(rng), text),
    };
    message.into()
}

fn assert_acceptable(history: &[SharedMessage]) {
    let mut ids = HashSet::default();
    let mut rest = history.iter();
    while let Some(message) = rest.next() {
        assert!(
            matches!(message.role, Role::Human | Role::Ai(_)),
            "{message:?} is out of place"
        );
        assert!(message.calls_tools() || !message.text().trim().is_empty());
        for (id, name) in calls(message) {
            assert!(!id.is_empty() && !name.trim().is_empty() && ids.insert(id));
            assert_eq!(
                rest.next()
                    .and_then(|next| next.as_tool_result())
                    .map(|result| &*result.tool_call_id),
                Some(id)
            );
        }
    }
}

#[test]
fn repair_gives_a_valid_history_and_is_idempotent() {
    for seed in 0..1000 {
        let mut rng = Rng::with_seed(seed);
        let mut history: Vec<_> = (0..rng.u8(..12)).map(|_| random_message(&mut rng)).collect();
        let repaired = rebuild(&history);
        assert_acceptable(&repaired);

        let addresses = |messages: &[SharedMessage]| messages.iter().map(|one| one.json().as_ptr()).collect::<Vec<_>>();
        assert_eq!(
            addresses(&rebuild(&repaired)),
            addresses(&repaired),
            "seed {seed}: valid messages are shared"
        );
        let mut user_messages = history
            .iter()
            .filter(|message| message.is_human() && message.text() == "words");
        assert!(
            user_messages.all(|message| repaired.contains(message)),
            "seed {seed}: the user's words are kept"
        );

        history.extend([Message::human("more"), ai_with_calls(&["a"]), result("a", "1")].map(SharedMessage::from));
        assert!(
            rebuild(&history).starts_with(&repaired),
            "seed {seed}: the prefix is stable"
        );
    }
}

#[test]
fn a_history_is_valid_exactly_when_rebuilding_changes_nothing() {
    let mut rng = Rng::with_seed(1);
    for _ in 0..5000 {
        let history: Vec<_> = (0..rng.u8(..6)).map(|_| random_message(&mut rng)).collect();
        let repaired = rebuild(&history);
        assert_eq!(is_valid(&history), repaired == history, "{history:?}");
        assert!(is_valid(&repaired), "{repaired:?}");
    }
}
