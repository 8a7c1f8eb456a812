"""What `antler doctor` finds out about a model."""

import json
import os
import subprocess

import pytest

import harness
from vendorkit import GPT, SONNET, Refusal, entry, reply, text, think, use


@pytest.fixture
def doctor(tmp_path):
    def run(model):
        (tmp_path / "config.yaml").write_text(json.dumps({"models": [model], "tools": []}))
        return subprocess.run([os.environ["ANTLER_BIN"], "doctor"], cwd=tmp_path, env=harness.INHERITED, capture_output=True, text=True)

    return run


@pytest.mark.parametrize("model", [GPT, SONNET])
def test_a_tool_turn_is_played_with_thinking_off_and_on(doctor, vendor, model):
    vendor.listed = [f"{model}-20261221"]
    vendor.plan(*(step for _ in range(2) for step in (reply(think(), use("get_code_word", topic="weather")), reply(text("otter")))))
    done = doctor(entry(vendor, model))
    assert (done.returncode, vendor.refusals) == (0, []) and "warn" not in done.stdout
    assert [(call.effort, len(call.thoughts)) for call in vendor.served] == [("low", 0), ("low", 1), (None, 0), (None, 1)]


def test_a_failure_with_thinking_on_is_named(doctor, vendor):
    def objection(call):
        if "summarized" in call.text:
            raise Refusal("This account cannot think.")

    vendor.objection = objection
    done = doctor(entry(vendor, SONNET))
    assert done.returncode == 1 and "it failed with thinking on" in done.stdout and "cannot think" in done.stdout


def test_an_unlisted_model_that_makes_no_call_gets_two_warnings(doctor, vendor):
    vendor.listed = ["whisper", "house-model"]
    done = doctor(entry(vendor, "house-modle"))
    assert done.returncode == 0 and "did not call the tool" in done.stdout
    assert "does not list a model `house-modle`" in done.stdout and "house-model, whisper" in done.stdout


def test_a_model_that_is_shut_down_is_named(doctor, vendor):
    assert "was shut down by its vendor on 2026-12-11" in doctor(entry(vendor, "gpt-5")).stdout
