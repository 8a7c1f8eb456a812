"""The sandbox's limits hold, however a command or a reply tries to exceed them."""

import psutil
import pytest

from harness import bash, script
from loadkit import lines, new_thread, post, turn, within

pytestmark = [pytest.mark.timeout(180), pytest.mark.sqlite]


def test_shared_memory_counts_toward_a_commands_limit(serve, connect):
    """A command cannot hold more than 4 GiB, whichever way it maps them."""
    if psutil.virtual_memory().available < 6 << 30:
        pytest.skip("needs 6 GiB of free memory")
    program = "import mmap, time\nm = mmap.mmap(-1, 4200 << 20)\nfor i in range(0, len(m), 4096): m[i] = 1\ntime.sleep(2)\nprint('held', len(m) >> 20)"
    state = post(connect(serve()), "/runs/wait", turn(script(bash(f'python3 -c "{program}"'))))
    [result] = [message["content"] for message in state["messages"] if message["type"] == "tool"]
    assert "held 4200" not in result


def test_one_reply_runs_a_bounded_number_of_commands_at_once(serve, connect):
    """Of 80 commands in one reply, no more than 64 run at once. The others wait or are refused."""
    server = serve()
    api = connect(server)
    thread = new_thread(api)
    calls = [bash(f"echo {n} >> began; sleep 100")["tool_calls"][0] for n in range(80)]
    post(api, f"/threads/{thread}/runs", turn(script({"tool_calls": calls})))
    assert within(60, lambda: lines(server, thread, "began"))
    within(15, lambda: len(lines(server, thread, "began")) > 64)
    assert len(lines(server, thread, "began")) <= 64
