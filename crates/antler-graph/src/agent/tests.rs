use std::sync::atomic::{AtomicUsize, Ordering};

use antler_model::{ChatRequest, ModelError, ReplySink, ToolSpec};
use antler_protocol::{Message, MessageDelta, ToolCall, Update};
use futures::FutureExt;
use parking_lot::Mutex;

use super::*;
use crate::testing::TestRun;
use crate::{ModelResponse, NestedGraph, NextModel, Recovery, RunHandle, ToolError, ToolOutput, tool_spec};

/// A model that streams the text "half" and then returns its next reply. If it has none left, it never returns.
struct ScriptedModel(Mutex<Vec<Message>>);

#[async_trait]
impl ChatModel for ScriptedModel {
    fn name(&self) -> &str {
        "replies"
    }

    async fn reply(&self, _: &ChatRequest, sink: &mut dyn ReplySink) -> Result<Message, ModelError> {
        sink.delta(MessageDelta::Text("half"));
        let next = self.0.lock().pop();
        match next {
            Some(reply) => Ok(reply),
            None => std::future::pending().await,
        }
    }
}

fn agent(replies: impl IntoIterator<Item = Message, IntoIter: DoubleEndedIterator>) -> Agent {
    Agent::new(Arc::new(ScriptedModel(Mutex::new(replies.into_iter().rev().collect()))))
}

/// A tool that counts how often it is called. If its name starts with `stuck`, a call never returns.
struct CountingTool {
    spec: Arc<ToolSpec>,
    recovery: Recovery,
    starts: AtomicUsize,
}

fn counting_tool(name: &str, recovery: Recovery) -> Arc<CountingTool> {
    Arc::new(CountingTool {
        spec: tool_spec::<JsonObject>(name, ""),
        recovery,
        starts: AtomicUsize::new(0),
    })
}

#[async_trait]
impl Tool for CountingTool {
    fn spec(&self) -> &Arc<ToolSpec> {
        &self.spec
    }

    fn recovery(&self) -> Recovery {
        self.recovery
    }

    async fn call(&self, call: &ToolCall, _: &State, _: &Context) -> Result<ToolOutput, ToolError> {
        self.starts.fetch_add(1, Ordering::Relaxed);
        if call.name.starts_with("stuck") {
            std::future::pending::<()>().await;
        }
        Ok(ToolOutput::text(format!("{} done", call.name)))
    }
}

fn call(name: &str) -> ToolCall {
    ToolCall {
        id: name.to_owned(),
        name: name.to_owned(),
        args: JsonObject::new(),
    }
}

fn reply_with_calls(names: &[&str]) -> Message {
    let mut reply = Message::ai("");
    reply.as_reply_mut().unwrap().tool_calls = names.iter().copied().map(call).collect();
    reply
}

fn texts(step: &Step) -> Vec<String> {
    Write::merge(&step.writes)
        .put_messages()
        .map(|message| message.text().into_owned())
        .collect()
}

/// Polls a step until it blocks, then cancels it.
async fn cancelled_midway(agent: &Agent, node: &str, state: &State) -> Step {
    let run = TestRun::new();
    let context = run.context(node);
    let mut step = agent.step(node, state, &context);
    assert!((&mut step).now_or_never().is_none());
    run.cancellation().cancel();
    step.await.unwrap()
}

#[tokio::test]
async fn cancelling_keeps_the_text_that_was_streamed() {
    let step = cancelled_midway(&agent([]), MODEL, &State::default()).await;
    assert_eq!((texts(&step), step.next), (vec!["half".to_owned()], Next::Cancelled));
}

#[tokio::test]
async fn cancelling_keeps_the_results_of_finished_calls() {
    let agent = agent([]).tools(vec![
        counting_tool("stuck", Recovery::Repeat),
        counting_tool("quick", Recovery::Repeat),
    ]);
    let step = cancelled_midway(
        &agent,
        TOOLS,
        &State::default().with(&Update::message(reply_with_calls(&["stuck", "quick"]))),
    )
    .await;
    assert_eq!(
        (texts(&step), step.next),
        (vec!["quick done".to_owned()], Next::Cancelled)
    );
}

#[tokio::test]
async fn after_a_crash_only_calls_without_effects_run_again() {
    let tools = [
        ("write", Recovery::ReportUnknown),
        ("stuck", Recovery::ReportUnknown),
        ("read", Recovery::Repeat),
    ];
    let tools = tools.map(|(name, recovery)| counting_tool(name, recovery));
    let agent = agent([]).tools(tools.iter().map(|tool| tool.clone() as _).collect());
    let state = State::default().with(&Update::message(reply_with_calls(&["write", "stuck", "read"])));
    let run = TestRun::new();
    assert!(agent.step(TOOLS, &state, &run.context(TOOLS)).now_or_never().is_none());

    let results = texts(
        &agent
            .step(TOOLS, &state, &run.restarted().context(TOOLS))
            .await
            .unwrap(),
    );

    assert_eq!(tools.map(|tool| tool.starts.load(Ordering::Relaxed)), [1, 1, 2]);
    assert_eq!(
        (&*results[0], results[1].contains("unknown"), &*results[2]),
        ("write done", true, "read done")
    );
}

#[tokio::test]
async fn a_subagent_resumes_from_its_last_step_after_a_crash() {
    async fn run_subagent(agent: &Agent, run: &Arc<TestRun>) -> Vec<String> {
        let input = Update::message(Message::human("job"));
        let mut nested = NestedGraph::new(agent, &input, &call("task"), &run.context(TOOLS));
        while nested.advance().await.unwrap().is_some() {}
        nested
            .state()
            .messages()
            .iter()
            .map(|message| message.text().into_owned())
            .collect()
    }
    let write = counting_tool("write", Recovery::ReportUnknown);
    let run = TestRun::new();
    assert!(
        run_subagent(&agent([reply_with_calls(&["write"])]).tools(vec![write.clone()]), &run)
            .now_or_never()
            .is_none()
    );

    let transcript = run_subagent(
        &agent([Message::ai("finished")]).tools(vec![write.clone()]),
        &run.restarted(),
    )
    .await;

    assert_eq!(transcript, ["job", "", "write done", "finished"]);
    assert_eq!(write.starts.load(Ordering::Relaxed), 1);
}

struct Tracer(&'static str, Arc<Mutex<Vec<String>>>);

impl Tracer {
    fn record(&self, hook: &str) -> Result<Update, GraphError> {
        self.1.lock().push(format!("{hook} {}", self.0));
        Ok(Update::default())
    }
}

#[async_trait]
impl Middleware for Tracer {
    fn name(&self) -> &'static str {
        self.0
    }

    async fn before_model(&self, _: &State, _: &Context) -> Result<Update, GraphError> {
        self.record("before")
    }

    async fn wrap_model_call(
        &self,
        request: ChatRequest,
        state: &State,
        context: &Context,
        next: NextModel<'_>,
    ) -> Result<ModelResponse, GraphError> {
        self.record("around")?;
        next.run(request, state, context).await
    }

    async fn after_model(&self, _: &mut Message, _: &State, _: &Context) -> Result<Update, GraphError> {
        self.record("after")
    }
}

#[tokio::test]
async fn after_hooks_run_in_reverse_and_empty_updates_are_not_recorded() {
    let seen = Arc::<Mutex<Vec<String>>>::default();
    let agent =
        agent([Message::ai("hi")]).middleware(["a", "b"].map(|name| Arc::new(Tracer(name, seen.clone())) as _).into());

    let step = agent
        .step(MODEL, &State::default(), &TestRun::new().context(MODEL))
        .await
        .unwrap();

    assert_eq!(
        *seen.lock(),
        ["before a", "before b", "around a", "around b", "after b", "after a"]
    );
    assert_eq!((step.writes.len(), step.next), (1, Next::End));
}
