"""Tests for pytest in the sandbox to run. The last one fails, to show what was captured."""

import logging
import subprocess
from unittest import mock

import pytest


def test_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a").write_text("unseen")
    subprocess.run(["cat", "a"], check=True)


def test_capsys(capsys):
    print("out")
    assert capsys.readouterr() == ("out\n", "")


def test_capfd(capfd):
    subprocess.run("echo out; echo err >&2", shell=True, check=True)
    assert capfd.readouterr() == ("out\n", "err\n")


def test_caplog(caplog):
    logging.getLogger("shop").warning("low")
    assert caplog.messages == ["low"]


def test_mock():
    with mock.patch("builtins.open", mock.mock_open(read_data="x")), open("absent") as file:
        assert file.read() == "x"
    with mock.patch("os.stat", autospec=True), pytest.raises(ZeroDivisionError):
        divmod(1, 0)


def test_that_fails():
    subprocess.run(["echo", "from a child"], check=True)
    open("absent").close()
