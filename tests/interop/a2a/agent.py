"""An agent on the official `a2a-sdk` server, with a card for each version. It prints its address."""

import socket

import uvicorn
from a2a import types
from a2a.helpers import new_task_from_user_message
from a2a.server.agent_execution import AgentExecutor, RequestContext
from a2a.server.events import EventQueue
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from starlette.applications import Starlette
from starlette.routing import Route


class Shouter(AgentExecutor):
    async def execute(self, context: RequestContext, event_queue: EventQueue) -> None:
        assert context.message
        task = new_task_from_user_message(context.message)
        await event_queue.enqueue_event(task)
        version = context.call_context.state["headers"]["a2a-version"]
        text = f"{context.get_user_input().upper()} in {version}"
        updater = TaskUpdater(event_queue, task.id, task.context_id)
        await updater.add_artifact([types.Part(text=text)])
        await updater.complete()

    async def cancel(self, context: RequestContext, event_queue: EventQueue) -> None:
        raise types.TaskNotCancelableError


def routes(url: str, version: str) -> list[Route]:
    interface = types.AgentInterface(
        url=f"{url}/{version}/rpc", protocol_binding="JSONRPC", protocol_version=version
    )
    card = types.AgentCard(
        name="shouter",
        description="Repeats a message in capitals.",
        version="1",
        supported_interfaces=[interface],
        capabilities=types.AgentCapabilities(streaming=False),
        default_input_modes=["text/plain"],
        default_output_modes=["text/plain"],
        skills=[
            types.AgentSkill(id="s", name="Shout", description="Shouts.", tags=["text"])
        ],
    )
    handler = DefaultRequestHandler(Shouter(), InMemoryTaskStore(), card)
    return create_agent_card_routes(
        card, card_url=f"/{version}/card.json"
    ) + create_jsonrpc_routes(
        handler, f"/{version}/rpc", enable_v0_3_compat=version == "0.3"
    )


def main() -> None:
    listener = socket.create_server(("127.0.0.1", 0))
    url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    app = Starlette(routes=routes(url, "1.0") + routes(url, "0.3"))
    print(url, flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="error")).run([listener])


if __name__ == "__main__":
    main()
