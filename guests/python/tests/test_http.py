"""The client above `wasi:http`. The end-to-end tests take it through the real host."""

import pytest

from alice_sdk import Failure, http
from alice_sdk.http import _url, _wasi


@pytest.fixture
def server(monkeypatch):
    class Server:
        def __init__(self):
            self.seen, self.answers = [], []

        def send(self, request, _timeout):
            self.seen.append(request)
            return self.answers.pop(0) if self.answers else http.Response()

    fake = Server()
    monkeypatch.setattr(_wasi, "send", fake.send)
    return fake


def redirect(status, location):
    return http.Response(status, headers={"Location": location})


@pytest.mark.parametrize(
    ("url", "parts"),
    [
        ("https://Example.com", ("https", "example.com", "/")),
        ("HTTP://[::1]:80?a=/b#c", ("http", "[::1]:80", "/?a=/b")),
        ("https://thé.example:8/ü b/%20", ("https", "xn--th-cja.example:8", "/%C3%BC%20b/%20")),
    ],
)
def test_a_url_is_split_and_escaped(url, parts):
    assert _url.split(url) == parts


@pytest.mark.parametrize("url", ["example.com", "ftp://a", "https:///a", "http://[a", "http://a/\ud83e", ""])
def test_a_malformed_url_is_a_failure(url):
    with pytest.raises(Failure, match="malformed"):
        _url.split(url)


def test_queries_and_bodies_are_encoded(server):
    http.get("http://a/?b#top", params={"q": "a&b", "n": [1, 2], "on": True, "off": None})
    http.post("http://a", json={"tea": "thé"})
    http.post("http://a", json=None)
    http.put("http://a", data={"a": "b c"})
    assert server.seen[0].url == "http://a/?b&q=a%26b&n=1&n=2&on=true"
    assert [(request.headers["Content-Type"], request.text) for request in server.seen[1:]] == [
        ("application/json", '{"tea":"thé"}'),
        ("application/json", "null"),
        ("application/x-www-form-urlencoded", "a=b+c"),
    ]


def test_redirects_are_followed_and_credentials_stay_with_their_origin(server):
    server.answers = [redirect(307, "/b"), redirect(302, "http://c/")]
    assert http.post("http://a/", data="tea", headers={"Authorization": "key"}).ok
    assert [(one.method, one.url, one.text, one.headers.get("authorization")) for one in server.seen] == [
        ("POST", "http://a/", "tea", "key"),
        ("POST", "http://a/b", "tea", "key"),
        ("GET", "http://c/", "", None),
    ]


def test_redirects_end(server):
    server.answers = [redirect(302, "/")] * 30
    assert http.get("http://a", follow_redirects=False).status == 302
    with pytest.raises(Failure, match="more than 20"):
        http.get("http://a")


@pytest.mark.parametrize(("status", "code"), [(404, "rejected"), (429, "unavailable"), (502, "unavailable")])
def test_a_status_says_whether_to_try_again(status, code):
    with pytest.raises(Failure, match=str(status)) as raised:
        http.Response(status).raise_for_status()
    assert raised.value.code == code


@pytest.mark.parametrize(("charset", "text"), [("latin-1", "thé"), ("none", "th�"), ("hex", "th�")])
def test_text_is_in_the_charset_named(charset, text):
    assert http.Response(200, b"th\xe9", headers={"content-type": f"a/b; charset={charset}"}).text == text


def test_lines_are_whole_however_the_body_is_cut():
    assert list(http.Response(200, [b"th\xc3", b"\xa9\r", b"\n\nb"]).iter_lines()) == ["thé", "", "b"]
