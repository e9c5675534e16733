import pytest
from alice_sdk import Failure, config, http, runtime

from addon import connector, send


def post(message):
    return connector.serve(http.Request("POST", "/my-addon", json=message))


def test_a_message_is_dispatched(monkeypatch):
    dispatched = []
    monkeypatch.setattr(runtime, "dispatch", dispatched.append)
    assert post({"chat": "kitchen", "text": "hello"}).status == 202
    assert dispatched == [{"chat": "kitchen", "text": "hello", "private": True}]


def test_a_message_needs_a_chat_and_a_text():
    assert post({"text": "hello"}).status == 400


def test_a_reply_that_is_refused_for_good_is_not_tried_again(monkeypatch):
    monkeypatch.setattr(config, "settings", lambda: {"replyUrl": "http://localhost/"})
    monkeypatch.setattr(http, "request", lambda *_, **__: http.Response(404))
    with pytest.raises(Failure) as raised:
        send({"id": "1", "chat": "kitchen", "kind": "reply", "text": "hi"})
    assert raised.value.code == "rejected"
