"""Fits pytest's own plugins to the sandbox."""

from typing import Any

from . import streams
from .patching import Function, adapts, put, replaces


@adapts("_pytest.capture")
def _capture(capture: Any) -> None:
    """Descriptors cannot be redirected, so this captures `sys`'s streams and the output of children."""

    class WithChildren(capture.SysCaptureBase):  # type: ignore[misc]
        def __init__(self, descriptor: int) -> None:
            super().__init__(descriptor, None if descriptor else capture.DontReadFromInput())
            self._descriptor = descriptor

        def _redirect(self, is_on: bool) -> None:
            if is_on and self._descriptor:
                self._outer = streams.redirects.get(self._descriptor)
                streams.redirects[self._descriptor] = self.tmpfile.buffer
            elif streams.redirects.get(self._descriptor) is self.tmpfile.buffer:
                del streams.redirects[self._descriptor]
                if self._outer:
                    streams.redirects[self._descriptor] = self._outer

        def start(self) -> None:
            super().start()
            self._redirect(True)

        def resume(self) -> None:
            self._redirect(False)
            super().resume()
            self._redirect(True)

        def suspend(self) -> None:
            self._redirect(False)
            super().suspend()

        def done(self) -> None:
            if self._state != "done":
                self._redirect(False)
            super().done()

    capture.FDCapture = type("FDCapture", (WithChildren, capture.SysCapture), {})
    capture.FDCaptureBinary = type("FDCaptureBinary", (WithChildren, capture.SysCaptureBinary), {})


@adapts("_pytest.faulthandler")
def _faulthandler(plugin: Any) -> None:
    """It needs `dup` and signals. Its options stay, so that a project's settings still load."""
    for hook in [name for name in vars(plugin) if name.startswith("pytest_") and name != "pytest_addoption"]:
        delattr(plugin, hook)


@adapts("_pytest.cacheprovider")
def _cache(plugin: Any) -> None:
    """In the project, the cache would be in every diff that the owner is asked to approve."""

    @replaces(plugin.Cache, "cache_dir_from_config")
    def folder(original: Function, config: Any, **options: Any) -> Any:
        is_default = config.getini("cache_dir") == ".pytest_cache"
        return plugin.Path("/tmp/.pytest_cache") if is_default else original(config, **options)


@adapts("_pytest.pathlib")
def _temporary_folders(pathlib: Any) -> None:
    """The link `pytest-current` is only a convenience, and the host would report its refusal."""
    put(pathlib, "_force_symlink", lambda root, target, link_to: None)
