"""Connects `http.client`, and so `urllib.request` and requests, to `wasi_http`. The host does the TLS."""

import io
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec, PathFinder
from typing import Any, NoReturn

from . import importer, wasi_http
from .patching import Function, adapts, put, replaces


class _Reply(io.RawIOBase):
    """A response as HTTP/1.1 sends it. The first read sends the request, since `makefile` may not fail."""

    def __init__(self, send: Callable[[], wasi_http.Response]) -> None:
        self._send = send
        self._response: wasi_http.Response | None = None

    def _start(self) -> wasi_http.Response:
        from http.client import responses

        response = self._send()
        lines = [f"HTTP/1.1 {response.status} {responses.get(response.status, '')}".encode()]
        for name, value in response.headers:
            if name not in ("connection", "transfer-encoding"):
                lines.append(name.title().encode() + b": " + value)
        self._head = io.BytesIO(b"\r\n".join([*lines, b"Connection: close", b"", b""]))
        return response

    def readable(self) -> bool:
        return True

    def readinto(self, target: Any) -> int:
        self._response = self._response or self._start()
        return self._head.readinto(target) or self._response.readinto(target)

    def close(self) -> None:
        if self._response:
            self._response.close()
        super().close()


class _Exchange:
    """Stands for the socket of one request. It sends what was written once the response is asked for."""

    def __init__(self, connection: Any) -> None:
        self._scheme = "https" if connection.default_port == 443 else "http"
        name = f"[{connection.host}]" if ":" in connection.host else connection.host.encode("idna").decode()
        self._authority = name if connection.port == connection.default_port else f"{name}:{connection.port}"
        self._written = io.BytesIO()
        self.sendall = self._written.write
        self.settimeout(connection.timeout)

    def settimeout(self, timeout: object) -> None:
        self._timeout = timeout if isinstance(timeout, int | float) else None

    def close(self) -> None:
        pass

    def _chunks(self) -> bytes:
        content = bytearray()
        while size := int(self._written.readline(), 16):
            content += self._written.read(size)
            self._written.readline()
        return bytes(content)

    def makefile(self, mode: str) -> io.BufferedReader:
        from http.client import parse_headers

        self._written.seek(0)
        method, target, _ = self._written.readline().decode().split()
        headers = parse_headers(self._written)
        content = self._chunks() if headers["transfer-encoding"] == "chunked" else self._written.read()
        url = (self._scheme, self._authority, target)
        return io.BufferedReader(
            _Reply(lambda: wasi_http.send(method, url, headers.items(), content, self._timeout))
        )


def _connect(connection: Any) -> None:
    if connection._tunnel_host:
        raise OSError("a script cannot choose a proxy in this sandbox")
    connection.sock = _Exchange(connection)


def _secure(plain: Any) -> type:
    class HTTPSConnection(plain):  # type: ignore[misc]
        default_port = 443
        is_verified = True

        def __init__(self, host: str, port: int | None = None, *, timeout: object = None, **tls: Any) -> None:
            if tls.get("cert_file"):
                raise ValueError("a client certificate cannot be used in this sandbox")
            super().__init__(host, port, timeout=timeout)

    return HTTPSConnection


@adapts("http.client")
def _http_client(client: Any) -> None:
    put(client.HTTPConnection, "connect", _connect)
    client.HTTPSConnection = _secure(client.HTTPConnection)
    client._create_https_context = lambda version: None


@adapts("urllib.request")
def _urllib(request: Any) -> None:
    @replaces(request.AbstractHTTPHandler, "do_open")
    def do_open(original: Function, *arguments: Any, **options: Any) -> Any:
        """A request fails only as its response is read, where urllib would not wrap the error."""
        try:
            return original(*arguments, **options)
        except ConnectionError as error:
            raise request.URLError(error) from None


@adapts("socket")
def _socket(socket: Any) -> None:
    def refuse(*_: object, **__: object) -> NoReturn:
        raise OSError("this sandbox has no sockets. Send requests with urllib.request or requests")

    put(socket.socket, "__init__", refuse)
    for name in ("getaddrinfo", "gethostbyname", "gethostbyname_ex", "gethostbyaddr"):
        put(socket, name, refuse)
    put(socket, "gethostname", lambda: "sandbox")


@adapts("urllib3.connection")
def _urllib3(connection: Any) -> None:
    put(connection.HTTPConnection, "connect", _connect)
    connection.HTTPSConnection = connection.VerifiedHTTPSConnection = _secure(connection.HTTPConnection)


@adapts("requests.adapters")
def _requests(adapters: Any) -> None:
    @replaces(adapters.HTTPAdapter, "cert_verify")
    def cert_verify(original: Function, self: Any, conn: Any, url: str, verify: object, cert: object) -> None:
        """It would look for certifi's file of certificates, which pip leaves out."""
        original(self, conn, url, False, cert)


class _InstalledFinder:
    """Runs the adapters of the two modules that come from pip rather than from the archive."""

    @staticmethod
    def find_spec(name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name not in ("urllib3.connection", "requests.adapters") or not (
            spec := PathFinder.find_spec(name, path)
        ):
            return None

        @replaces(spec.loader, "exec_module")
        def exec_module(original: Function, module: Any) -> None:
            original(module)
            importer.adapters[name](module)

        return spec


sys.meta_path.insert(sys.meta_path.index(PathFinder), _InstalledFinder)
