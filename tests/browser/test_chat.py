"""What a reply looks like, and what the user can choose for it."""

import re

from playwright.sync_api import expect

from consolekit import ENDLESS, GUARDED_TOOL, OUTPUTS, together, wait_for_upload, write
from harness import ModelLog, bash, call, script

MARKDOWN = """## Herds

| Kind | Count |
|---|--:|
| Elk | 12 |

```python
def count(): return 12
```

Elk shed yearly [citation:Field Guide](https://guide.example/elk)."""
DURATION = re.compile(r"\d (ms|s)")


def test_markdown_is_rendered_and_reasoning_is_folded(console):
    console.context.grant_permissions(["clipboard-read", "clipboard-write"])
    console.visit()
    console.check_accessibility()
    console.play({"reasoning": "Count the **herd** first.", "text": MARKDOWN})
    answer = console.answers
    expect(answer.get_by_role("heading")).to_have_text("Herds")
    expect(answer.get_by_role("cell", name="12")).to_have_css("text-align", "right")
    expect(answer.locator(".keyword")).to_have_text(["def", "return"])
    expect(answer.locator("a.citation")).to_have_text("Field Guide")
    expect(answer.locator("a.citation")).to_have_attribute("href", "https://guide.example/elk")
    expect(console.page.locator(".reasoning")).to_have_text("Reasoning")
    console.page.locator(".reasoning summary").click()
    expect(console.page.locator(".reasoning strong")).to_have_text("herd")
    console.wait_until_finished()
    console.button("Copy code").click()
    expect(console.page.get_by_text("Copied")).to_be_visible()
    assert console.page.evaluate("navigator.clipboard.readText()") == "def count(): return 12\n"
    console.check_accessibility()


def test_a_step_shows_its_arguments_output_and_duration(console):
    console.visit()
    console.play(together(call("bash", description="Add up", command="echo $((40 + 2))"), call("read_file", path="/mnt/user-data/absent")), {"text": "Finished."})
    expect(console.answers).to_have_text("Finished.")
    for _ in ["as it was streamed", "as it was saved"]:
        step = console.step("Add up")
        expect(step.locator("summary .meta")).to_have_text(DURATION)
        step.locator("summary").click()
        expect(step.locator("pre")).to_have_text(["Add up", "echo $((40 + 2))", "42"])
        expect(console.step("read_file")).to_contain_text("Failed")
        console.page.reload()


def test_a_subagents_progress_nests_under_its_task(console):
    console.visit()
    console.button("Subagents").click()
    prompt = script({"text": "Looking."} | wait_for_upload("go"), {"text": "Seven elk."})
    console.play(call("task", description="Count the herd", prompt=prompt, subagent_type="general-purpose"), {"text": "There are seven."})
    nested = console.page.locator(".subagent")
    expect(nested.locator("antler-markdown")).to_have_text("Looking.")
    expect(nested.locator(".step").get_by_role("img", name="Working")).to_be_visible()
    expect(console.answers).to_have_count(0)
    console.check_accessibility()
    console.release("go")
    expect(console.answers).to_have_text("There are seven.")
    console.wait_until_finished()
    console.play({"text": "A later turn."})
    console.page.reload()
    console.step("Count the herd").locator("> summary").click()
    expect(nested.locator("antler-markdown")).to_have_text(["Looking.", "Seven elk."])
    expect(nested.locator(".step .meta")).to_have_text(DURATION)


def test_the_plan_follows_the_todo_list(console):
    def plan(*statuses):
        return call("write_todos", todos=[{"content": content, "status": status} for content, status in zip(["Count", "Report"], statuses, strict=True)])

    console.visit()
    console.button("Plan").click()
    console.play(plan("in_progress", "pending"), wait_for_upload("go"), plan("completed", "completed"))
    todos = console.page.locator(".todos")
    expect(todos).to_contain_text("0 of 2 done")
    todos.locator("summary").click()
    expect(todos.get_by_role("listitem")).to_have_text(["Count", "Report"])
    console.release("go")
    expect(todos.get_by_role("img", name="Done")).to_have_count(2)
    expect(console.step("write_todos").locator(".clipped")).to_have_text(["Count", "2 of 2 done"])


def test_the_choices_reach_the_model_and_stay_with_their_thread(console, model_url):
    console.post_json("/api/agents", name="ranger", soul="You guard the forest.")
    console.visit()
    console.field("Agent").select_option("ranger")
    console.field("Model").select_option("Thinker")
    for choice in ["Plan", "Subagents"]:
        console.button(choice).click()
    text = console.play({"text": "One."})
    console.wait_until_finished()
    [request] = ModelLog(model_url).agent_requests(text)
    assert (request["model"], request["thinking"]) == ("scripted-thinker", {"type": "enabled"})
    assert "You guard the forest." in request["messages"][0]["content"]
    assert {"write_todos", "task"} <= {tool["function"]["name"] for tool in request["tools"]}

    console.button("Thinking").click()
    text = console.play({"text": "Two."})
    console.wait_until_finished()
    assert ModelLog(model_url).agent_requests(text)[0]["thinking"] == {"type": "disabled"}

    console.new_chat()
    expect(console.page.locator(".welcome")).to_be_visible()
    console.field("Agent").select_option("Default agent")
    console.page.go_back()
    expect(console.field("Agent")).to_have_value("ranger")


def test_a_model_that_cannot_think_is_not_asked_to_and_its_silence_is_named(console):
    console.visit()
    console.play({"text": ""})
    expect(console.page.locator(".reply")).to_have_text("The model’s answer was empty")
    [run] = console.api.get(f"/threads/{console.thread_id}/runs").json()
    assert "thinking_enabled" not in run["kwargs"]["context"]


def test_a_long_message_shows_its_start_until_all_is_asked_for(console):
    console.visit()
    console.send("\n".join(f"line {number}" for number in range(100)))
    console.wait_until_finished()
    expect(console.page.locator(".bubble")).to_be_in_viewport(ratio=1)
    console.button("Show all").click()
    expect(console.button("Show less")).to_be_focused()
    expect(console.page.locator(".bubble")).not_to_be_in_viewport(ratio=0.5)


def test_a_clarification_is_answered_with_a_button(console):
    console.visit()
    console.play(call("ask_clarification", question="Which wood?", context="Both would do.", options=["Oak", {"label": "Ash", "why": "light"}]))
    card = console.page.locator(".clarification")
    expect(card).to_contain_text("Which wood?")
    expect(card.get_by_role("button")).to_have_text(["Oak", "Ash: light"])
    console.wait_until_finished()
    console.check_accessibility()
    console.button("Oak").click()
    expect(console.answers).to_have_text("done")
    console.wait_until_finished()
    assert console.state()["messages"][-2]["content"] == "Oak"
    expect(console.button("Oak")).to_be_disabled()


def test_paused_calls_are_approved_edited_and_rejected(console):
    def change(name):
        return call(GUARDED_TOOL, description=f"Change {name}", path=f"{OUTPUTS}/{name}", old_str="old", new_str="new")

    console.visit()
    console.play(together(*(write(name, "old") for name in "abc")), together(*map(change, "abc")), {"text": "Changed."})
    actions = console.page.get_by_role("group", name=GUARDED_TOOL)
    expect(actions).to_have_count(3)
    expect(console.page.locator(".working")).to_have_text("The agent waits for your approval.")
    console.page.reload()
    expect(console.page.locator(".thread-list [aria-current]").get_by_role("img", name="Waiting")).to_be_visible()
    first, second, third = (actions.nth(index) for index in range(3))
    first.get_by_role("button", name="Approve").click()
    second.get_by_role("button", name="Edit").click()
    second.get_by_label("new_str").fill("two\nlines")
    console.check_accessibility()
    second.get_by_role("button", name="Approve as edited").click()
    third.get_by_role("button", name="Reject").click()
    third.get_by_label("Tell the agent why").fill("Leave that one")
    third.get_by_label("Tell the agent why").press("Enter")
    expect(console.answers).to_have_text("Changed.")
    console.wait_until_finished()
    assert [console.api.get(f"/api/threads/{console.thread_id}/artifacts{OUTPUTS}/{name}").text for name in "abc"] == ["new", "two\nlines", "old"]
    assert "Leave that one" in console.state()["messages"][-2]["content"]


def test_stop_keeps_the_partial_answer(console):
    console.visit()
    console.play(ENDLESS)
    expect(console.answers).to_contain_text("w0 w1 w2")
    expect(console.page.locator(".thread-list li:has([aria-current])").get_by_role("button", name="Rename")).to_be_disabled()
    console.button("Stop").click()
    expect(console.page.locator(".reply")).to_contain_text("Stopped")
    expect(console.answers).to_have_text(console.state()["messages"][-1]["content"])


def test_a_stopped_tool_can_be_continued(console):
    console.visit()
    console.play(wait_for_upload("go"), {"text": "Finished."})
    expect(console.step("Wait for go")).to_be_visible()
    console.button("Stop").click()
    expect(console.step("Wait for go")).to_contain_text("Not finished")
    expect(console.page.locator(".paused")).to_contain_text("will not run again")
    console.release("go")
    console.button("Continue").click()
    expect(console.answers).to_have_text("Finished.")


def test_a_failure_shows_its_cause_and_is_retried(console):
    console.visit()
    console.play(bash("true"), {"fail": {"status": 400, "times": 1, "body": {"error": {"message": "the antlers are too wide"}}}, "text": "It fits."})
    expect(console.page.get_by_role("alert")).to_contain_text("the antlers are too wide")
    console.page.reload()
    expect(console.button("Retry")).to_be_visible()
    console.check_accessibility()
    console.button("Retry").click()
    expect(console.answers).to_have_text("It fits.")
    console.wait_until_finished()
    expect(console.page.get_by_role("alert")).to_have_count(0)
    assert [message["type"] for message in console.state()["messages"]] == ["human", "ai", "tool", "ai"]


def test_a_message_outlasts_a_run_that_fails_before_saving_it(console):
    console.post_json("/api/agents", name="fleeting")
    console.visit()
    console.field("Agent").select_option("fleeting")
    console.api.delete("/api/agents/fleeting").raise_for_status()
    console.send("Still here?")
    expect(console.page.get_by_role("alert")).to_contain_text("fleeting")
    console.page.reload()
    expect(console.page.locator(".bubble")).to_contain_text("Still here?")
    console.button("Retry").click()
    expect(console.answers).to_have_text("ok")
    expect(console.page.locator(".bubble")).to_have_count(1)


def test_edits_and_second_tries_are_branches(console):
    page = console.page
    console.visit()
    console.play({"text": "First answer."})
    console.wait_until_finished()
    console.play({"text": "Follow-up."})
    console.wait_until_finished()
    console.button("Edit message").first.click()
    console.field("Your message").fill(script({"text": "Other answer."}))
    console.field("Your message").press("Enter")
    expect(console.answers).to_have_text(["Other answer."])
    expect(page.locator(".user-message .fork")).to_have_text("2 / 2")

    console.button("Previous version").click()
    expect(console.answers).to_have_text(["First answer.", "Follow-up."])
    console.play({"text": "On the old branch."})
    expect(console.answers).to_have_text(["First answer.", "Follow-up.", "On the old branch."])
    console.wait_until_finished()

    console.button("Regenerate").nth(1).click()
    expect(page.locator(".turn > .actions .fork")).to_have_text("2 / 2")
    expect(console.answers).to_have_text(["First answer.", "Follow-up."])
    console.button("Previous answer").click()
    expect(console.answers).to_have_count(3)
    console.button("Next version").click()
    expect(console.answers).to_have_text(["Other answer."])


def test_a_branch_that_has_no_answer_leaves_a_way_back(console):
    console.visit()
    console.play({"text": "Good answer."})
    console.wait_until_finished()
    checkpoints = console.api.get(f"/api/threads/{console.thread_id}/outline").json()["checkpoints"]
    asked = next(it["checkpoint_id"] for it in checkpoints if it["messages"])
    console.post_json(f"/threads/{console.thread_id}/state", values={}, checkpoint_id=asked)
    expect(console.answers).to_have_count(0)
    console.button("Previous answer").click()
    expect(console.answers).to_have_text("Good answer.")


def test_text_from_anyone_stays_text(console):
    markup = '<img src="x" onerror="document.title=1"><b id="made">bold</b>'
    reply = {"text": f"See {markup} [this](javascript:alert(1)) and ![far](https://far.example/a.png)"}
    thread_id = console.thread_with(call("bash", description=markup, command=f"echo '{markup}'"), reply, title=markup)
    console.visit(f"threads/{thread_id}")
    console.step("bash").locator("summary").click()
    expect(console.step("bash").locator("pre").last).to_have_text(markup)
    expect(console.page.get_by_role("heading", level=1)).to_have_text(markup)
    expect(console.answers).to_have_text(f"See {markup} this and far")
    expect(console.page.locator("#made, img, [href^=javascript]")).to_have_count(0)
