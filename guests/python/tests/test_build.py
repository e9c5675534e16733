"""What the build does before componentize-py. pip is real, and installs wheels that the tests make."""

import os
import re
import sys
import zipfile
from pathlib import Path

import pytest

from alice_build import BuildError
from alice_build.component import find_componentize_py
from alice_build.dependencies import install
from alice_build.project import read_project
from alice_build.world import guess_exports

SDK = Path(__file__).parents[1]
ABOUT = '[project]\nname = "a"\nversion = "1"\ndescription = "A."\n'


@pytest.fixture
def folder(tmp_path, monkeypatch):
    (tmp_path / "src").mkdir()
    (tmp_path / "src/addon.py").touch()
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))
    return tmp_path


def project(folder, text):
    (folder / "pyproject.toml").write_text(text, encoding="utf-8")
    return read_project(folder)


def wheel(folder, name, files, tag="py3-none-any", needs=""):
    info = f"{name}-1.0.dist-info"
    contents = {
        **dict.fromkeys(files, ""),
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n{needs}",
        f"{info}/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n",
    }
    with zipfile.ZipFile(folder / f"{name}-1.0-{tag}.whl", "w") as archive:
        for path, text in {**contents, f"{info}/RECORD": "".join(f"{path},,\n" for path in contents)}.items():
            archive.writestr(path, text)


def test_a_native_dependency_is_refused_by_name_unless_its_code_is_optional(folder):
    wheel(folder, "pure", ["pure.py"], needs="Requires-Dist: fast\n")
    wheel(folder, "fast", ["fast/__init__.py", "fast/_c.so"], tag=f"cp3{sys.version_info.minor}-none-any")
    text = ABOUT + 'dependencies = ["pure"]\n'
    with pytest.raises(BuildError, match=re.escape("native code, which is in fast 1.0 (fast/_c.so)")):
        install(project(folder, text), folder)

    packages = install(project(folder, text + '[tool.alice]\noptional-native = ["Fast"]'), folder)
    assert (packages / "pure.py").exists()
    assert os.listdir(packages / "fast") == ["__init__.py"]


def test_packages_are_kept_until_their_list_changes(folder):
    wheel(folder, "pure", ["pure.py"])
    needing = project(folder, ABOUT + 'dependencies = ["pure"]')
    install(needing, folder)
    next(folder.glob("*.whl")).unlink()
    assert (install(needing, folder) / "pure.py").exists()
    assert os.listdir(install(project(folder, ABOUT), folder)) == []


def test_a_package_that_does_not_exist_is_not_called_native(folder, capsys):
    with pytest.raises(BuildError, match="pip could not install"):
        install(project(folder, ABOUT + 'dependencies = ["absent"]'), folder)
    assert "absent" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[project", "cannot be read"),
        ("project = 1", "must be a table"),
        ('[project]\nname = "a"\ndynamic = ["version"]', "needs a version"),
        (ABOUT + 'dependencies = "a"', "list of strings"),
        (ABOUT + "[tool.alice]\noptional_native = []", "optional_native"),
    ],
)
def test_a_bad_pyproject_is_refused_with_the_cause(folder, text, message):
    with pytest.raises(BuildError, match=message):
        project(folder, text)


def test_a_pyproject_may_be_saved_on_windows(folder):
    assert project(folder, "\ufeff" + ABOUT.replace("\n", "\r\n")).identity["name"] == "a"


def test_a_missing_or_other_componentize_py_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(sys, "executable", str(tmp_path / "python"))
    pinned = re.escape((SDK / "requirements.txt").read_text().split()[0])
    with pytest.raises(BuildError, match=f"was not found.*pip install {pinned}"):
        find_componentize_py()
    (tmp_path / "componentize-py").write_text("#!/bin/sh\necho componentize-py 0.13.0")
    (tmp_path / "componentize-py").chmod(0o755)
    with pytest.raises(BuildError, match=f"is componentize-py 0.13.0.*pip install {pinned}"):
        find_componentize_py()


@pytest.mark.parametrize(
    ("kind", "exports"),
    [
        ("tool", ["tools"]),
        ("skill", ["instructions", "tools"]),
        ("connector", ["health", "incoming-handler", "sender"]),
    ],
)
def test_a_template_is_built_once(kind, exports):
    assert guess_exports(SDK.parent / "templates/python" / kind / "src") == exports


def test_the_binary_carries_every_file():
    source = (SDK.parents[1] / "runtime/cli/src/addon/author/python.rs").read_text()
    files = (file for file in SDK.glob("alice_*/**/*") if file.is_file() and file.suffix != ".pyc")
    assert set(re.findall(r'"(alice_\w+/.*)",', source)) == {str(file.relative_to(SDK)) for file in files}
