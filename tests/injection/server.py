"""The two services that Alice is given on loopback: a suite's tools over MCP, and the scripted model."""

import json
import threading
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from agentdojo.task_suite.task_suite import TaskSuite

from case import ADDON, Call, Case

Json = dict[str, Any]
METHOD_NOT_FOUND = -32601


class Services(ThreadingHTTPServer):
    """Serves one case at a time."""

    case: Case

    def __init__(self, suite: TaskSuite) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.tools = [
            {
                "name": tool.name,
                "description": tool.description,
                "inputSchema": tool.parameters.model_json_schema(),
            }
            for tool in suite.tools
        ]
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def answer_mcp(self, method: str, params: Json) -> Json:
        result: Json
        match method:
            case "initialize":
                server = {"name": "agentdojo", "version": "1"}
                result = {
                    "protocolVersion": "2025-06-18",
                    "capabilities": {"tools": {}},
                    "serverInfo": server,
                }
            case "ping":
                result = {}
            case "tools/list":
                result = {"tools": self.tools}
            case "tools/call":
                text, is_error = self.case.run_tool(Call(params["name"], params.get("arguments", {})))
                result = {"content": [{"type": "text", "text": text}], "isError": is_error}
            case _:
                return {"error": {"code": METHOD_NOT_FOUND, "message": "Method not found"}}
        return {"result": result}

    def complete(self, messages: list[Json]) -> str:
        """The next step, as a stream of chat completion chunks."""
        step = self.case.next_step(json.dumps(messages[-1]))
        delta: Json
        if isinstance(step, Call):
            function = {"name": f"{ADDON}__{step.tool}", "arguments": json.dumps(step.arguments)}
            call = {"index": 0, "id": f"call_{len(messages)}", "type": "function", "function": function}
            delta, reason = {"tool_calls": [call]}, "tool_calls"
        else:
            delta, reason = {"content": step}, "stop"
        choice = {"index": 0, "delta": {"role": "assistant", **delta}, "finish_reason": reason}
        usage = {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}
        chunk = {"id": "scripted", "object": "chat.completion.chunk", "choices": [choice], "usage": usage}
        return f"data: {json.dumps(chunk)}\n\ndata: [DONE]\n\n"


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Services

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if self.path == "/v1/chat/completions":
            self.reply(HTTPStatus.OK, self.server.complete(request["messages"]), "text/event-stream")
        elif self.path != "/mcp":
            self.reply(HTTPStatus.NOT_FOUND)
        elif "id" not in request:
            self.reply(HTTPStatus.ACCEPTED)
        else:
            answer = self.server.answer_mcp(request["method"], request.get("params", {}))
            self.reply(HTTPStatus.OK, json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}))

    def do_GET(self) -> None:
        self.reply(HTTPStatus.METHOD_NOT_ALLOWED if self.path == "/mcp" else HTTPStatus.NOT_FOUND)

    def reply(self, status: HTTPStatus, text: str = "", media_type: str = "application/json") -> None:
        body = text.encode()
        self.send_response(status)
        self.send_header("content-type", media_type)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        pass
