"""The official Python client against both of Alice's servers. tests/e2e/mcp_interop.rs runs it."""

import json
import sys
from collections.abc import Generator
from typing import Any, Literal

import anyio
import httpx2
from mcp import Client, StdioServerParameters
from mcp.types import CallToolResult, TextContent, ToolListChangedNotification

SETUP: dict[str, str] = json.loads(sys.argv[1])
HOME = ["--home", SETUP["home"]]
MODE: Literal["auto", "legacy"] = "auto" if SETUP["version"].startswith("2026") else "legacy"


class Token(httpx2.Auth):
    def __init__(self, token: str) -> None:
        self.token = token

    def auth_flow(self, request: httpx2.Request) -> Generator[httpx2.Request, httpx2.Response, None]:
        request.headers["Authorization"] = f"Bearer {self.token}"
        yield request


async def alice(*command: str) -> None:
    await anyio.run_process([SETUP["alice"], *command, *HOME])


def text(result: CallToolResult) -> str:
    assert not result.is_error and isinstance(result.content[0], TextContent), result
    return result.content[0].text


async def check_tools(name: str, server: str | StdioServerParameters, auth: Token | None) -> None:
    changed = anyio.Event()

    async def on_message(message: object) -> None:
        if isinstance(message, ToolListChangedNotification):
            changed.set()

    async with Client(server, mode=MODE, auth=auth, message_handler=on_message) as client:
        assert client.protocol_version == SETUP["version"]
        tools = (await client.list_tools()).tools
        reads = {tool.name: tool.annotations and tool.annotations.read_only_hint for tool in tools}
        assert (reads["read_file"], reads["write_file"], reads["calculate"]) == (True, False, True)
        assert "blue flowerpot" in text(await client.call_tool("read_file", {"path": "notes.txt"}))
        assert (await client.call_tool("read_file", {"path": "absent.txt"})).is_error

        waiting = await client.call_tool("write_file", {"path": f"{name}.txt", "content": "written"})
        approval = waiting.structured_content["approvalId"]
        await alice("approve", approval)
        assert f"{name}.txt" in text(await client.call_tool("collect_outcome", {"approvalId": approval}))

        if MODE == "legacy":
            await alice("kill", "reason")
            await changed.wait()
        else:
            async with client.listen(tools_list_changed=True) as notices:
                await alice("kill", "reason")
                await anext(notices)
        assert "calculate" not in [tool.name for tool in (await client.list_tools()).tools]
        await alice("resume", "reason")
    print(f"ok: {name}")


async def check_ask() -> None:
    async with Client(SETUP["url"] + "/mcp-ask", mode=MODE, auth=Token(SETUP["askToken"])) as client:

        async def call(tool: str, **arguments: object) -> Any:
            return json.loads(text(await client.call_tool(tool, arguments)))

        assert client.protocol_version == SETUP["version"]
        names = [tool.name for tool in (await client.list_tools()).tools]
        assert names == ["askWithSession", "listSessions", "getSessionHistory"]
        assert (await call("askWithSession", message="hello", sessionId="interop"))["text"] == "echo: hello"
        assert [session["id"] for session in (await call("listSessions"))["sessions"]] == ["interop"]
        history = await call("getSessionHistory", sessionId="interop", limit=1)
        assert [message["text"] for message in history["messages"]] == ["echo: hello"]
    print("ok: ask")


async def main() -> None:
    with anyio.fail_after(120):
        await check_tools("http", SETUP["url"] + "/mcp", Token(SETUP["mcpToken"]))
        await check_tools("stdio", StdioServerParameters(command=SETUP["alice"], args=["mcp", *HOME]), None)
        await check_ask()


anyio.run(main)
