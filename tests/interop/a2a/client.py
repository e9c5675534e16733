"""Drives Alice with the official `a2a-sdk` client: client.py URL, with A2A_TOKEN set."""

import asyncio
import os
import sys
import uuid
from collections.abc import Awaitable

import httpx
from a2a import types
from a2a.client import A2ACardResolver, Client, ClientConfig, create_client
from a2a.compat.v0_3.types import AgentCard as OlderCard
from a2a.helpers import get_artifact_text, get_message_text
from a2a.types import TaskState
from a2a.utils.errors import TaskNotCancelableError, TaskNotFoundError


def message(text: str) -> types.SendMessageRequest:
    return types.SendMessageRequest(
        message=types.Message(
            message_id=uuid.uuid4().hex,
            role=types.Role.ROLE_USER,
            parts=[types.Part(text=text)],
        )
    )


async def send(client: Client, request: types.SendMessageRequest) -> types.Task:
    [response] = [response async for response in client.send_message(request)]
    return response.task


async def fails(call: Awaitable[object], expected: type[Exception]) -> None:
    try:
        await call
    except expected:
        return
    raise AssertionError(f"expected {expected.__name__}")


async def check(plain: Client, streaming: Client) -> None:
    task = await send(plain, message("@alice hello"))
    assert task.status.state == TaskState.TASK_STATE_COMPLETED, task
    assert get_artifact_text(task.artifacts[0]) == "Hello, agent."
    assert await plain.get_task(types.GetTaskRequest(id=task.id)) == task

    rejected = await send(plain, message("hello"))
    assert rejected.status.state == TaskState.TASK_STATE_REJECTED, rejected
    assert "@alice" in get_message_text(rejected.status.message)
    write = '@alice /tool write_file {"path": "a.txt", "content": "hi"}'
    waiting = await send(plain, message(write))
    assert waiting.status.state == TaskState.TASK_STATE_AUTH_REQUIRED, waiting

    events = [event async for event in streaming.send_message(message("@alice hi"))]
    chunks = [get_artifact_text(event.artifact_update.artifact) for event in events]
    assert events[0].HasField("task") and "".join(chunks) == "Hello, agent.", events
    assert events[-1].status_update.status.state == TaskState.TASK_STATE_COMPLETED

    request = message("@alice slowly")
    request.configuration.return_immediately = True
    slow = await send(plain, request)
    async for event in streaming.subscribe(types.SubscribeToTaskRequest(id=slow.id)):
        if event.HasField("task"):
            stopped = await plain.cancel_task(types.CancelTaskRequest(id=slow.id))
            assert stopped.status.state == TaskState.TASK_STATE_CANCELED, stopped
    assert event.status_update.status.state == TaskState.TASK_STATE_CANCELED, event

    await fails(plain.get_task(types.GetTaskRequest(id="none")), TaskNotFoundError)
    over = types.CancelTaskRequest(id=task.id)
    await fails(plain.cancel_task(over), TaskNotCancelableError)


async def main(url: str) -> None:
    versions: set[str] = set()

    async def note(request: httpx.Request) -> None:
        versions.add(request.headers.get("A2A-Version", "none"))

    headers = {"Authorization": f"Bearer {os.environ['A2A_TOKEN']}"}
    async with httpx.AsyncClient(
        headers=headers, timeout=30, trust_env=False, event_hooks={"request": [note]}
    ) as http:
        older = await http.get(f"{url}/.well-known/agent-card.json")
        assert OlderCard.model_validate(older.json()).url == f"{url}/a2a"
        card = await A2ACardResolver(http, url).get_agent_card()
        assert card.name == "alice" and card.capabilities.streaming
        assert card.security_schemes["bearer"].http_auth_security_scheme.scheme

        # The client takes the newest interface that is left in the card.
        while card.supported_interfaces:
            plain = await create_client(card, ClientConfig(False, httpx_client=http))
            streaming = await create_client(card, ClientConfig(httpx_client=http))
            versions.clear()
            await check(plain, streaming)
            if versions == {"1.0"}:
                listed = await plain.list_tasks(types.ListTasksRequest(page_size=2))
                assert (len(listed.tasks), listed.total_size) == (2, 5), listed
            print(*versions)
            del card.supported_interfaces[0]


if __name__ == "__main__":
    asyncio.run(asyncio.wait_for(main(sys.argv[1]), 60))
