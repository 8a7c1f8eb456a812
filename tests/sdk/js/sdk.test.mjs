// What browser clients need, checked through the JavaScript SDK and its React hook.
//
// test_javascript.py runs this. By hand: SERVER_URL=http://127.0.0.1:PORT npm test
//
// The server runs ../config.yaml against ../scripted_model.py. SERVER_URL may carry a
// path prefix such as /api/langgraph. Nothing here depends on the number of checkpoints,
// on node names, or on whether auxiliary calls (titles) show up in the stream.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { test as nodeTest } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { Client } from "@langchain/langgraph-sdk";
import { useStream } from "@langchain/langgraph-sdk/react";
import { JSDOM } from "jsdom";
import { createElement, useEffect } from "react";

assert.ok(process.env.SERVER_URL, "set SERVER_URL to the server under test");

const { window } = new JSDOM("", { url: "http://127.0.0.1/" });
Object.assign(globalThis, { window, document: window.document });
globalThis.navigator ??= window.navigator;
const { createRoot } = await import("react-dom/client"); // looks for a DOM as it loads

const AGENT = "lead_agent";
const client = new Client({ apiUrl: process.env.SERVER_URL, apiKey: null, callerOptions: { maxRetries: 0 } });
const test = (name, body) => nodeTest(name, { timeout: 60_000 }, body);

const script = (...steps) => `turn-${randomUUID()} @script ${JSON.stringify(steps)}`;
const say = (text) => ({ messages: [{ type: "human", content: [{ type: "text", text }] }] });
const words = (count) => Array.from({ length: count }, (_, i) => `w${i}`).join(" ");
const textOf = ({ content }) => (typeof content === "string" ? content : content.map((part) => part.text ?? "").join(""));
const answers = (messages) => messages.filter((m) => m.type === "ai").map(textOf);
const dataOf = (events, name) => events.filter((e) => e.event === name).map((e) => e.data);
const chunksOf = (events, id) => dataOf(events, "messages").map(([m]) => m).filter((m) => m.id === id);
const newThread = async () => (await client.threads.create()).thread_id;
const savedMessages = async (threadId) => (await client.threads.getState(threadId)).values.messages;

async function collect(stream) {
  const events = [];
  for await (const event of stream) events.push(event);
  return events;
}

async function until(what, check) {
  const deadline = Date.now() + 30_000;
  while (!(await check())) {
    assert.ok(Date.now() < deadline, `timed out waiting for ${what}`);
    await sleep(20);
  }
}

/** A mounted `useStream`: `now` is its latest value and `frames` every message list it rendered. */
async function mount(t, options) {
  const root = createRoot(document.createElement("div"));
  const chat = { frames: [], runs: [], finished: 0, unmount: () => root.unmount() };
  function Chat() {
    chat.now = useStream({
      client,
      assistantId: AGENT,
      onCreated: (run) => chat.runs.push(run),
      onFinish: () => chat.finished++,
      ...options,
    });
    chat.frames.push(chat.now.messages);
    // The hook's own mount effect aborts a run that has already created its thread, so no test may submit before it.
    useEffect(() => {
      chat.isMounted = true;
    }, []);
    return null;
  }
  chat.submit = async (input, submitOptions) => {
    const before = chat.finished;
    await chat.now.submit(input, submitOptions);
    await until("the run to end", () => !chat.now.isLoading && (chat.finished > before || chat.now.error));
  };
  t.after(chat.unmount);
  root.render(createElement(Chat));
  await until("the hook to load", () => chat.isMounted && !chat.now.isThreadLoading);
  return chat;
}

/** The options that DeerFlow's web client gives the hook, and those it submits with. */
const DEERFLOW = { reconnectOnMount: true, fetchStateHistory: { limit: 1 }, onUpdateEvent() {}, onCustomEvent() {}, onLangChainEvent() {} };
const deerflowRun = (threadId) => ({
  threadId,
  streamSubgraphs: true,
  streamResumable: true,
  config: { recursion_limit: 1000 },
  context: { model_name: "plain", mode: "flash", thinking_enabled: false, is_plan_mode: false, subagent_enabled: false, thread_id: threadId },
});

test("a thread takes the caller's id, starts with no messages, and can be deleted", async () => {
  const threadId = randomUUID();
  const thread = await client.threads.create({ threadId });
  assert.equal(thread.thread_id, threadId);
  assert.equal(thread.status, "idle");
  const history = await client.threads.getHistory(threadId, { limit: 1 });
  assert.deepEqual(history.flatMap((state) => state.values.messages ?? []), []);
  await client.threads.delete(threadId);
  await assert.rejects(client.threads.get(threadId), { status: 404 });
});

test("text and reasoning chunks add up to the message in the last values event", async () => {
  const threadId = await newThread();
  const reply = { reasoning: "weigh both options", text: "Grüße,\n\n世界 🦌 data: end" };
  let run;
  const events = await collect(
    client.runs.stream(threadId, AGENT, {
      input: say(script(reply)),
      context: { model_name: "thinker", thinking_enabled: true, thread_id: threadId },
      streamMode: ["messages-tuple", "values"],
      onRunCreated: (created) => (run = created),
    }),
  );
  assert.equal(events[0].event, "metadata");
  assert.deepEqual(run, { run_id: events[0].data.run_id, thread_id: threadId }, "from the Content-Location header");

  const { messages } = dataOf(events, "values").at(-1);
  assert.deepEqual(messages.map((m) => m.type), ["human", "ai"]);
  assert.equal(messages[1].content, reply.text);
  assert.equal(messages[1].additional_kwargs.reasoning_content, reply.reasoning);
  const chunks = chunksOf(events, messages[1].id);
  assert.equal(chunks.map(textOf).join(""), reply.text);
  assert.equal(chunks.map((c) => c.additional_kwargs?.reasoning_content ?? "").join(""), reply.reasoning);
  assert.deepEqual((await savedMessages(threadId)).map((m) => m.id), messages.map((m) => m.id));
});

test("the title reaches updates and the thread list, and a rename outlives the next turn", async (t) => {
  const threadId = await newThread();
  const updates = [];
  const chat = await mount(t, { ...DEERFLOW, threadId, onUpdateEvent: (update) => updates.push(...Object.values(update)) });
  const listedTitle = async () => {
    const rows = await client.threads.search({ limit: 50, sortBy: "updated_at", sortOrder: "desc", select: ["thread_id", "updated_at", "values"] });
    return rows.find((row) => row.thread_id === threadId).values?.title;
  };
  await chat.submit(say(script({ text: "one" })), deerflowRun(threadId));
  const { title } = chat.now.values;
  assert.ok(title);
  assert.equal(updates.findLast((update) => update?.title)?.title, title);
  await until("the title in the list", async () => (await listedTitle()) === title);

  await client.threads.updateState(threadId, { values: { title: "Renamed" } });
  assert.equal(await listedTitle(), "Renamed");
  const reloaded = await mount(t, { ...DEERFLOW, threadId });
  await reloaded.submit(say(script({ text: "two" })), deerflowRun(threadId));
  assert.equal(reloaded.now.values.title, "Renamed");
  assert.deepEqual(answers(reloaded.now.messages), ["one", "two"]);
});

test("useStream creates the thread, grows the answer in place, and continues from its checkpoint", async (t) => {
  const threadId = randomUUID();
  const chat = await mount(t, DEERFLOW);
  await chat.submit(say(script({ tokens: 20, gap_ms: 30 })), deerflowRun(threadId));
  assert.equal(chat.now.error, undefined);
  assert.equal(chat.runs[0].thread_id, threadId);
  const { id } = chat.now.messages[1];
  const shown = chat.frames.map((frame) => frame.filter((m) => m.id === id).map(textOf));
  assert.ok(shown.every((copies) => copies.length <= 1), "the answer is never shown twice");
  assert.ok(shown.flat().every((text) => words(20).startsWith(text)));
  assert.ok(new Set(shown.flat()).size > 3, "partial answers are rendered");

  // SDK 1.6, which DeerFlow pins, names the head checkpoint on every later turn, without its thread_id.
  const { checkpoint_id, checkpoint_ns } = chat.now.history.at(-1).checkpoint;
  await chat.submit(say(script({ text: "second" })), { ...deerflowRun(threadId), checkpoint: { checkpoint_id, checkpoint_ns } });
  assert.deepEqual(chat.now.messages.map((m) => m.type), ["human", "ai", "human", "ai"]);
  assert.deepEqual(answers(chat.now.messages), [words(20), "second"]);
  assert.equal(chat.now.interrupt, undefined);
});

test("useStream assembles a tool call, pairs it with its result, and hears on_tool_end", async (t) => {
  const threadId = await newThread();
  const ended = [];
  const chat = await mount(t, { ...DEERFLOW, threadId, onLangChainEvent: (e) => e.event === "on_tool_end" && ended.push(e.name) });
  const call = { id: "call_echo", name: "bash", args: { description: "greet", command: "echo hello" } };
  await chat.submit(say(script({ tool_calls: [call], gap_ms: 150 }, { text: "finished" })), deerflowRun(threadId));

  const [, request, result, answer] = chat.now.messages;
  assert.deepEqual(request.tool_calls.map(({ id, name, args }) => ({ id, name, args })), [call]);
  assert.deepEqual([result.type, result.name, result.tool_call_id, textOf(result).trim()], ["tool", "bash", call.id, "hello"]);
  assert.equal(textOf(answer), "finished");
  assert.deepEqual(ended, ["bash"]);
  const partial = (m) => m.tool_calls?.[0]?.name === "bash" && m.tool_calls[0].args.command !== call.args.command;
  assert.ok(chat.frames.flat().some(partial), "the call is shown while its arguments arrive");
  assert.ok(chat.frames.flat().filter((m) => m.type === "tool").every((m) => textOf(m).trim() === "hello"));
});

test("editing a message forks the history, and either branch can be shown", async (t) => {
  const threadId = await newThread();
  const chat = await mount(t, { threadId, fetchStateHistory: { limit: 100 } });
  await chat.submit(say(script({ text: "first" })));
  await chat.submit(say(script({ text: "original" })));
  const checkpoint = chat.now.getMessagesMetadata(chat.now.messages[2]).firstSeenState.parent_checkpoint;
  await chat.submit(say(script({ text: "edited" })), { checkpoint });
  assert.deepEqual(answers(chat.now.messages), ["first", "edited"]);
  assert.deepEqual(chat.now.messages.map((m) => m.type), ["human", "ai", "human", "ai"]);

  const { branch, branchOptions } = chat.now.getMessagesMetadata(chat.now.messages[2]);
  assert.equal(branchOptions?.length, 2);
  chat.now.setBranch(branchOptions.find((option) => option !== branch));
  await until("the other branch", () => answers(chat.now.messages).at(-1) === "original");
});

test("regenerating with no input replaces the answer and keeps the question", async (t) => {
  const threadId = await newThread();
  const chat = await mount(t, { threadId, fetchStateHistory: true });
  await chat.submit(say(script({ text: "again" })));
  const [question, before] = chat.now.messages;
  const checkpoint = chat.now.getMessagesMetadata(before).firstSeenState.parent_checkpoint;
  await chat.submit(undefined, { checkpoint, streamMode: ["values"], streamSubgraphs: true, streamResumable: true });

  const saved = await savedMessages(threadId);
  assert.deepEqual(saved.map(textOf), [textOf(question), "again"]);
  assert.equal(saved[0].id, question.id);
  assert.notEqual(saved[1].id, before.id);
  assert.deepEqual(chat.now.messages.map((m) => m.id), saved.map((m) => m.id));
});

test("stop cancels the run, and the thread takes another message", async (t) => {
  const threadId = await newThread();
  const chat = await mount(t, { ...DEERFLOW, threadId });
  chat.now.submit(say(script({ tokens: 2000, gap_ms: 50 })), deerflowRun(threadId));
  await until("the first words", () => answers(chat.now.messages)[0]?.includes("w3"));
  await chat.now.stop();
  await until("the cancel", async () => (await client.runs.get(threadId, chat.runs[0].run_id)).status === "interrupted");

  await chat.submit(say(script({ text: "after the stop" })), deerflowRun(threadId));
  assert.equal(chat.now.error, undefined);
  assert.equal(textOf(chat.now.messages.at(-1)), "after the stop");
});

/**
 * Starts a two-answer run, hangs up inside the first answer, and returns in the silence before
 * the second. Rejoining in a silence keeps these tests clear of a race in LangGraph's own
 * server, which repeats events that are published while it is replaying.
 */
async function droppedRun() {
  const threadId = await newThread();
  const first = { tokens: 15, gap_ms: 20, tool_calls: [{ name: "bash", args: { description: "pass", command: "true" } }] };
  const hangUp = new AbortController();
  const stream = client.runs.stream(threadId, AGENT, {
    ...deerflowRun(threadId),
    input: say(script(first, { wait_ms: 3000, tokens: 30, gap_ms: 30 })),
    streamMode: ["messages-tuple", "values"],
    onDisconnect: "continue",
    signal: hangUp.signal,
  });
  const seen = [];
  for await (const event of stream) {
    seen.push(event);
    if (event.event === "messages" && textOf(event.data[0]).includes("w5")) break;
  }
  hangUp.abort();
  await until("the tool result", async () => (await savedMessages(threadId))?.some((m) => m.type === "tool"));
  return { threadId, runId: seen[0].data.run_id, seen };
}

test("a dropped stream resumes after Last-Event-ID, and -1 replays all of it", async () => {
  const { threadId, runId, seen } = await droppedRun();
  assert.ok(seen.at(-1).id, "events of a resumable run carry ids");
  const join = (lastEventId) => collect(client.runs.joinStream(threadId, runId, { lastEventId }));
  const [rest, all] = await Promise.all([join(seen.at(-1).id), join("-1")]);

  const ids = (await savedMessages(threadId)).filter((m) => m.type === "ai").map((m) => m.id);
  const assembled = (events) => ids.map((id) => chunksOf(events, id).map(textOf).join(""));
  assert.deepEqual(assembled([...seen, ...rest]), [words(15), words(30)]);
  assert.deepEqual(assembled(all), [words(15), words(30)]);
});

test("useStream on a reloaded page rejoins the run and keeps streaming", async (t) => {
  const { threadId, runId } = await droppedRun();
  window.sessionStorage.setItem(`lg:stream:${threadId}`, runId); // where the hook leaves it
  const chat = await mount(t, { ...DEERFLOW, threadId });
  await until("the rejoined run to end", () => chat.finished && !chat.now.isLoading);
  assert.deepEqual(answers(chat.now.messages), [words(15), words(30)]);
  const { id } = chat.now.messages.at(-1);
  const shown = chat.frames.flat().filter((m) => m.id === id).map(textOf);
  assert.ok(shown.every((text) => words(30).startsWith(text)));
  assert.ok(new Set(shown).size > 3, "the answer keeps growing after the reload");
});

test("rejoining a run that has ended closes the stream", async (t) => {
  const threadId = await newThread();
  const events = await collect(client.runs.stream(threadId, AGENT, { input: say(script({ text: "long done" })), streamMode: ["messages-tuple", "values"], streamResumable: true }));
  window.sessionStorage.setItem(`lg:stream:${threadId}`, events[0].data.run_id);
  const chat = await mount(t, { ...DEERFLOW, threadId });
  await until("the stream to close", () => chat.finished && !chat.now.isLoading);
  assert.equal(chat.now.error, undefined);
  assert.deepEqual(answers(chat.now.messages), ["long done"]);
});

test("a model failure reaches the hook as an error with a message", async (t) => {
  t.mock.method(console, "error", () => {}); // the hook logs what it reports
  const threadId = await newThread();
  const errors = [];
  const chat = await mount(t, { ...DEERFLOW, threadId, onError: (error) => errors.push(error) });
  await chat.submit(say(script({ fail: { status: 400 } })), deerflowRun(threadId));
  assert.ok(errors[0]?.message);
  await until("the run's status", async () => (await client.runs.get(threadId, chat.runs[0].run_id)).status === "error");
});

test("a cancel that waits resolves once the run has stopped", async () => {
  const threadId = await newThread();
  const run = await client.runs.create(threadId, AGENT, { input: say(script({ wait_ms: 60_000 })) });

  assert.deepEqual(await client.runs.cancel(threadId, run.run_id, true), {});
  assert.equal((await client.runs.get(threadId, run.run_id)).status, "interrupted");
});

test("a superstep as __input__ leaves a turn to continue", async () => {
  const supersteps = [{ updates: [{ values: say(script({ text: "continued" })), asNode: "__input__" }] }];
  const thread = await client.threads.create({ graphId: AGENT, supersteps });

  assert.deepEqual(answers((await client.runs.wait(thread.thread_id, AGENT)).messages), ["continued"]);
});
