"""An MCP server made with the official package, and an OAuth issuer beside it.

    mcpkit.py        serves stdio
    mcpkit.py PORT   serves /mcp and /sse, the same with tokens required under /guarded, and /token

With KIT_NO_HANDSHAKE set, it rejects `initialize`, and so speaks only protocol version 2026-07-28.
"""

import asyncio
import base64
import json
import os
import sys
import uuid
from contextlib import asynccontextmanager

import uvicorn
from mcp.server.mcpserver import Context, Image, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.shared.exceptions import MCPError
from mcp.types import CallToolResult
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Mount, Route


async def reject_handshake(ctx, call_next):
    if ctx.method == "initialize":
        raise MCPError(-32022, "Unsupported protocol version", {"supported": ["2026-07-28"], "requested": ctx.params["protocolVersion"]})
    return await call_next(ctx)


NO_HANDSHAKE = "KIT_NO_HANDSHAKE" in os.environ
server = MCPServer("kit", log_level="WARNING", middleware=[reject_handshake] if NO_HANDSHAKE else [])
naps = {}


@server.tool()
def add(a: int, b: int) -> int:
    """Adds two numbers"""
    return a + b


@server.tool()
def whoami(ctx: Context) -> str:
    request = ctx.request_context.request
    headers = dict(request.headers) if request else {}
    session = request and (headers.get("mcp-session-id") or request.query_params["session_id"])
    return json.dumps({"session": [os.getpid(), session], "headers": headers, "env": dict(os.environ)})


@server.tool()
def refuse() -> str:
    raise ToolError("not on Sundays")


@server.tool()
def crash() -> str:
    os._exit(3)


@server.tool()
async def nap(label: str) -> str:
    naps[label] = "asleep"
    try:
        await asyncio.sleep(600)
    finally:
        naps[label] = "woken"


@server.tool()
def nap_state(label: str) -> str:
    return naps.get(label, "none")


@server.tool(structured_output=False)
def picture(hex_digits: str):
    return ["Here it is", Image(data=bytes.fromhex(hex_digits), format="png")]


@server.tool()
def record() -> CallToolResult:
    return CallToolResult(content=[], structured_content={"deer": "鹿"})


@server.tool()
async def grow(label: str, ctx: Context) -> str:
    server.add_tool(lambda: label, name=label)
    await (ctx.notify_tools_changed() if NO_HANDSHAKE else ctx.session.send_tool_list_changed())
    return "grown"


class Issuer:
    def __init__(self):
        self.requests = []
        self.valid = set()
        self.refresh_token = "first-refresh-token"

    async def token(self, request):
        form = dict(await request.form())
        if basic := request.headers.get("authorization"):
            form["basic"] = base64.b64decode(basic.removeprefix("Basic ")).decode()
        self.requests.append(form | {"x-caller": request.headers.get("x-caller")})
        if form["grant_type"] == "refresh_token" and form["refresh_token"] == self.refresh_token:
            self.refresh_token = uuid.uuid4().hex
        elif "open-sesame" not in (form.get("client_secret"), form.get("basic", "").partition(":")[2]):
            return JSONResponse({"error": "invalid_client"}, 401)
        self.valid.add(token := uuid.uuid4().hex)
        return JSONResponse({"access_token": token, "token_type": "bearer", "expires_in": form.get("lifetime", 3600), "refresh_token": self.refresh_token})

    async def revoke(self, _):
        """Revokes all tokens, and returns the token requests received since the previous call."""
        requests, self.requests, self.valid = self.requests, [], set()
        return JSONResponse(requests)

    def guard(self, app):
        async def guarded(scope, receive, send):
            token = dict(scope["headers"]).get(b"authorization", b"").decode().removeprefix("Bearer ")
            await (app if token in self.valid else JSONResponse({}, 401))(scope, receive, send)

        return guarded


def web_app():
    issuer = Issuer()
    routes = server.streamable_http_app().routes + server.sse_app().routes

    @asynccontextmanager
    async def lifespan(_):
        async with server.session_manager.run():
            yield

    oauth_routes = [Route("/token", issuer.token, methods=["POST"]), Route("/revoke", issuer.revoke), Mount("/guarded", issuer.guard(Starlette(routes=routes)))]
    return Starlette(routes=routes + oauth_routes, lifespan=lifespan)


if __name__ == "__main__":
    if len(sys.argv) > 1:
        uvicorn.run(web_app(), host="127.0.0.1", port=int(sys.argv[1]), log_level="warning", timeout_graceful_shutdown=0)
    else:
        print("A banner, as careless servers print", flush=True)
        server.run()
