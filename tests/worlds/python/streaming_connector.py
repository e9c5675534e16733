"""The `streaming-connector` world: says hello once, and waits for each reply."""

import json

from connector import Health, Manifest, Sender
from wit_world import exports
from wit_world.imports import events, runtime

__all__ = ["Health", "Manifest", "Receiver", "Sender", "Streamer"]


class Receiver(exports.Receiver):
    def run(self) -> None:
        runtime.dispatch(json.dumps({"chat": "check", "text": "hello"}))


class Streamer(exports.Streamer):
    def send_stream(self, target: str, reply: events.Subscription) -> str:
        while (batch := reply.next(1000)) is not None:
            for event in map(json.loads, batch):
                if event["type"] == "deliver":
                    return Sender().send(json.dumps(event["delivery"]))
        return "{}"
