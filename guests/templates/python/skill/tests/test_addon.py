from alice_sdk import catalog

from addon import count_words


def test_counts_across_lines(monkeypatch):
    monkeypatch.setattr(catalog, "invoke", lambda *_: {"text": "one two\nthree\n"})
    assert count_words("a.txt") == "Words in a.txt: 3"
