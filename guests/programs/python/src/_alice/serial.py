"""Concurrency with one thread. Pools run each task as it is submitted, and what needs a thread says so."""

import time
from collections.abc import Iterable, Iterator
from typing import Any, NoReturn, Self

from .patching import Function, adapts, put, replaces

_NO_THREADS = (
    "this sandbox has no threads or forked processes. Call the function directly, or use asyncio, "
    "concurrent.futures or multiprocessing.Pool, whose tasks run in turn"
)


def _refuse(*_: object, **__: object) -> NoReturn:
    raise RuntimeError(_NO_THREADS)


def _wait_alone(timeout: float | None) -> None:
    if timeout is None:
        raise RuntimeError(
            "this would wait for ever, because this sandbox has no other thread to end the wait"
        )
    time.sleep(max(timeout, 0))


@adapts("threading")
def _threading(threading: Any) -> None:
    put(threading.Thread, "start", _refuse)

    @replaces(threading.Condition, "wait")
    def wait(_: Function, self: Any, timeout: float | None = None) -> bool:
        _wait_alone(timeout)
        return False


@adapts("queue")
def _queue(queue: Any) -> None:
    queue.SimpleQueue = queue._PySimpleQueue


@adapts("concurrent.futures")
def _futures(futures: Any) -> None:
    class SerialExecutor(futures.Executor):  # type: ignore[misc]
        def __init__(
            self,
            max_workers: int | None = None,
            _name_or_context: object = None,
            initializer: Function | None = None,
            initargs: Iterable[object] = (),
            **_: object,
        ) -> None:
            if max_workers is not None and max_workers <= 0:
                raise ValueError("max_workers must be greater than 0")
            self._max_workers, self._is_shut_down = max_workers or 1, False
            if initializer:
                initializer(*initargs)

        def submit(self, function: Function, /, *arguments: Any, **options: Any) -> Any:
            if self._is_shut_down:
                raise RuntimeError("cannot schedule new futures after shutdown")
            future = futures.Future()
            try:
                future.set_result(function(*arguments, **options))
            except BaseException as error:
                future.set_exception(error)
            return future

        def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
            self._is_shut_down = True

    futures.ThreadPoolExecutor = futures.ProcessPoolExecutor = SerialExecutor


class _Outcome:
    """As `multiprocessing.pool.AsyncResult`."""

    def __init__(self, future: Any, callback: Function | None, error_callback: Function | None) -> None:
        self.get, self.ready = future.result, future.done
        self.successful = lambda: future.exception() is None
        self.wait = lambda timeout=None: None
        if handler := callback if future.exception() is None else error_callback:
            handler(future.exception() or future.result())


class _Pool:
    """As `multiprocessing.Pool`."""

    def __init__(
        self,
        processes: int | None = None,
        initializer: Function | None = None,
        initargs: Iterable[Any] = (),
        maxtasksperchild: int | None = None,
    ) -> None:
        from concurrent.futures import ThreadPoolExecutor

        self._executor = ThreadPoolExecutor(processes, "", initializer, tuple(initargs))
        self.close = self.terminate = self.join = self._executor.shutdown

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def apply_async(
        self,
        func: Function,
        args: Any = (),
        kwds: Any = None,
        callback: Any = None,
        error_callback: Any = None,
    ) -> _Outcome:
        return _Outcome(self._executor.submit(func, *args, **kwds or {}), callback, error_callback)

    def apply(self, func: Function, args: Any = (), kwds: Any = None) -> Any:
        return self.apply_async(func, args, kwds).get()

    def imap(self, func: Function, iterable: Iterable[Any], chunksize: int | None = None) -> Iterator[Any]:
        return self._executor.map(func, iterable)

    imap_unordered = imap

    def map(self, func: Function, iterable: Iterable[Any], chunksize: int | None = None) -> list[Any]:
        return list(self.imap(func, iterable))

    def starmap(self, func: Function, iterable: Iterable[Any], chunksize: int | None = None) -> list[Any]:
        return self.map(lambda arguments: func(*arguments), iterable)


@adapts("multiprocessing")
def _multiprocessing(multiprocessing: Any) -> None:
    multiprocessing.Pool = _Pool
    put(multiprocessing.process.BaseProcess, "start", _refuse)


@adapts("asyncio.selector_events")
def _event_loop(selector_events: Any) -> None:
    """The loop would wake itself through a socket. Here only its timers can wake it."""

    class Timers(selector_events.selectors.SelectSelector):  # type: ignore[misc]
        def select(self, timeout: float | None = None) -> list[Any]:
            if timeout != 0:
                _wait_alone(timeout)
            return []

    async def do_nothing(*_: object) -> None:
        pass

    loop = selector_events.BaseSelectorEventLoop
    for name in ("_make_self_pipe", "_close_self_pipe", "_write_to_self"):
        put(loop, name, lambda self: None)
    put(loop, "shutdown_default_executor", do_nothing)

    @replaces(loop, "__init__")
    def create(original: Function, self: Any, selector: object = None) -> None:
        original(self, selector or Timers())

    @replaces(loop, "subprocess_exec", "subprocess_shell")
    def no_subprocess(*_: object, **__: object) -> NoReturn:
        raise NotImplementedError("asyncio cannot start a program in this sandbox. Use subprocess")


@adapts("asyncio.unix_events")
def _signals(unix_events: Any) -> None:
    """No signal ever arrives, so a handler need not be installed."""
    put(unix_events.SelectorEventLoop, "add_signal_handler", lambda self, sig, callback, *args: None)
