"""No effect starts once the server is stopping."""

import pytest

from harness import bash, script
from loadkit import SUBAGENTS, lines, new_thread, post, subagent, turn, within

pytestmark = pytest.mark.timeout(180)


def test_a_subagent_starts_no_command_while_the_server_stops(serve, connect):
    """After SIGTERM and the runs' two seconds, a running command finishes and no other starts."""
    server = serve()
    api = connect(server)
    thread = new_thread(api)
    steps = [bash("echo 0 >> began; sleep 6"), bash("echo 1 >> began"), bash("echo 2 >> began")]
    post(api, f"/threads/{thread}/runs", turn(script(subagent(*steps)), context=SUBAGENTS))
    assert within(60, lambda: lines(server, thread, "began"))
    server.child.terminate()
    server.child.wait(40)
    assert lines(server, thread, "began") == ["0"]

    api = connect(server.start())
    assert within(60, lambda: api.get(f"/threads/{thread}").json()["status"] == "idle")
    assert lines(server, thread, "began") == ["0", "1", "2"]
