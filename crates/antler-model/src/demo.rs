//! The demo model, which is used when no model is configured, so that a newcomer sees streams, tools and files work.

use antler_protocol::{JsonObject, Message, MessageDelta, Reply, Role, ToolCall, ToolCallDelta, json};
use async_trait::async_trait;

use crate::reply::new_call_id;
use crate::{ChatModel, ChatRequest, ModelError, ReplySink};

const NAME: &str = "demo";
const DISCLAIMER: &str = "I am Antler's built-in demo, not a language model. To use a real one, set `OPENAI_API_KEY` \
    (with `OPENAI_BASE_URL` and `OPENAI_MODEL` for another compatible server), `ANTHROPIC_API_KEY`, `GOOGLE_API_KEY` \
    or `DEEPSEEK_API_KEY`, or list `models` in config.yaml, and restart Antler.";
const USAGE_HINT: &str = "Until then, start a message with `!` and I will run the rest as a shell command in this \
    thread's sandbox. Try `!echo hello > hello.txt && ls -l`.";
const NO_SHELL: &str = "I cannot run that command, because this agent has no `bash` tool. Antler offers it when \
    the configuration includes it and the shell can be confined; the server's start-up message says whether it can.";

pub(crate) struct Demo;

#[async_trait]
impl ChatModel for Demo {
    fn name(&self) -> &str {
        NAME
    }

    async fn reply(&self, request: &ChatRequest, sink: &mut dyn ReplySink) -> Result<Message, ModelError> {
        if request.tools.is_empty() {
            // A request without tools is for a title or a memory update. With an empty reply, the title falls back to
            // the user's message and the memory stays as it is.
            return Ok(Message::ai(""));
        }
        let (text, call) = respond(request);
        let text = format!("{DISCLAIMER}\n\n{text}");
        text.split_inclusive(' ')
            .for_each(|word| sink.delta(MessageDelta::Text(word)));
        if let Some(ToolCall { id, name, args }) = &call {
            let args = &json::to_text(args);
            sink.delta(MessageDelta::ToolCall(ToolCallDelta {
                index: 0,
                id: Some(id),
                name: Some(name),
                args,
            }));
        }
        let finish_reason = if call.is_some() { "tool_calls" } else { "stop" };
        let mut message = Message::new(
            Role::Ai(Reply {
                tool_calls: Vec::from_iter(call),
                ..Reply::default()
            }),
            text,
        );
        message.response_metadata = object([("finish_reason", finish_reason), ("model_name", NAME)]);
        Ok(message)
    }
}

fn respond(request: &ChatRequest) -> (String, Option<ToolCall>) {
    // A message that the user wrote has no `name`, unlike a reminder that a middleware added.
    let is_input =
        |message: &Message| message.as_tool_result().is_some() || message.is_human() && message.name.is_none();
    let Some(last) = request.messages.iter().rfind(|message| is_input(message)) else {
        return (USAGE_HINT.into(), None);
    };
    let text = last.text();
    if !last.is_human() {
        return (format!("The command's result:\n\n{}", code_block(&text)), None);
    }
    let Some(command) = parse_command(&text) else {
        return (USAGE_HINT.into(), None);
    };
    if !request.tools.iter().any(|tool| tool.name == "bash") {
        return (NO_SHELL.into(), None);
    }
    let args = object([("description", "Run the user's command"), ("command", command)]);
    (
        "Running your command.".into(),
        Some(ToolCall {
            id: new_call_id(),
            name: "bash".into(),
            args,
        }),
    )
}

fn parse_command(text: &str) -> Option<&str> {
    let typed = without_leading_tag(without_leading_tag(text, "reminder"), "uploaded_files");
    let command = typed.trim_start().strip_prefix('!')?.trim();
    (!command.is_empty()).then_some(command)
}

/// Skips a block that a middleware put before the user's text.
fn without_leading_tag<'a>(text: &'a str, tag: &str) -> &'a str {
    let block_and_after = text
        .trim_start()
        .strip_prefix(&format!("<{tag}>"))
        .and_then(|rest| rest.split_once(&format!("</{tag}>")));
    block_and_after.map_or(text, |(_, after)| after)
}

/// Wraps `text` in a code block whose fence is longer than any run of backticks in it.
fn code_block(text: &str) -> String {
    let longest_run = text
        .split(|character| character != '`')
        .map(str::len)
        .max()
        .unwrap_or(0);
    let fence = "`".repeat(longest_run.max(2) + 1);
    format!("{fence}\n{}\n{fence}", text.trim_end())
}

fn object(pairs: [(&str, &str); 2]) -> JsonObject {
    pairs
        .into_iter()
        .map(|(key, value)| (key.to_owned(), value.into()))
        .collect()
}

#[cfg(test)]
mod tests {
    use antler_protocol::ToolStatus;

    use super::*;
    use crate::testing::{RecordingSink, request, tool};

    async fn reply(request: &ChatRequest) -> Message {
        let mut sink = RecordingSink::default();
        let reply = Demo.reply(request, &mut sink).await.unwrap();
        assert_eq!(sink.text, reply.text());
        assert!(sink.text.contains("not a language model") && sink.text.contains("OPENAI_API_KEY"));
        reply
    }

    #[tokio::test]
    async fn only_a_leading_bang_runs_a_command() {
        for (input, command) in [
            ("!ls -l", Some("ls -l")),
            (
                "<uploaded_files>\n- a!.txt\n</uploaded_files>\n\n! cat a",
                Some("cat a"),
            ),
            ("<reminder>\nToday is Monday.\n</reminder>\n\n!date", Some("date")),
            ("hello !ls", None),
            ("!", None),
        ] {
            let reply = reply(&request([Message::human(input)])).await;
            assert_eq!(
                reply
                    .tool_calls()
                    .first()
                    .and_then(|call| call.args["command"].as_str()),
                command
            );
        }
    }

    #[tokio::test]
    async fn backticks_in_a_tool_result_get_a_longer_code_fence() {
        let reply = reply(&request([
            Message::human("!x"),
            Message::tool("c", "bash", ToolStatus::Success, "```\n"),
        ]))
        .await;
        assert!(reply.text().ends_with("````\n```\n````") && !reply.calls_tools());
    }

    #[tokio::test]
    async fn a_missing_shell_is_explained_and_a_request_without_tools_gets_an_empty_reply() {
        let reply = reply(&ChatRequest {
            tools: vec![tool("ls")],
            ..request([Message::human("!ls")])
        })
        .await;
        assert!(reply.text().contains("no `bash` tool") && !reply.calls_tools());
        assert!(Demo.ask("Write a title".into()).await.unwrap().content.is_empty());
    }
}
