"""pip's command line."""

import argparse
import io
import json
import sys
from importlib.metadata import Distribution

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from _alice.archive import BUNDLED
from _alice.main import installed_packages

from . import PipError, requirements
from .folder import Folder, distributions
from .resolver import Provider, resolve
from .wheel import Wheel

#: These ask for what this pip always does.
_ALWAYS = (
    "--break-system-packages --disable-pip-version-check --no-cache-dir --no-color --no-compile --no-input "
    "--no-warn-script-location --prefer-binary --user"
)


def _present() -> dict[str, Distribution]:
    return dict(sorted(distributions(installed_packages(), BUNDLED).items()))


def _install(options: argparse.Namespace) -> None:
    request = requirements.Request(options)
    if not options.packages and not options.requirement:
        raise PipError("You must give at least one requirement to install")
    target = options.target or installed_packages()
    named = {str(canonicalize_name(one.name)) for one in request.requirements}
    provider = Provider(request.index(), distributions(target, BUNDLED), hashes=request.hashes)
    provider.allows_prereleases, provider.follows_dependencies = options.pre, not options.no_deps
    installed = distributions(target)
    # Another version of a bundled library would lack its stand-ins, so only a specifier asks for one.
    provider.upgrades = named & installed.keys() if options.upgrade else set()
    wheels = []
    try:
        for candidate in resolve([one for one in request.requirements if one.name != "pip"], provider):
            if isinstance(candidate.source, Wheel):
                wheels.append(candidate.source)
            else:
                where = candidate.source.locate_file("")
                print(f"Requirement already satisfied: {candidate.name} in {where} ({candidate.version})")
        if not options.dry_run:
            Folder(target).change((installed[one.name] for one in wheels if one.name in installed), wheels)
    except PipError as error:
        raise PipError(f"{error}. Nothing was installed.") from None
    if wheels:
        names = (f"{wheel.name}-{wheel.version}" for wheel in wheels)
        print("Would install" if options.dry_run else "Successfully installed", *names)
        _warn_of_conflicts(distributions(target), {wheel.name: wheel for wheel in wheels})


def _warn_of_conflicts(installed: dict[str, Distribution], added: dict[str, Wheel]) -> None:
    for distribution in installed.values():
        for need in _needs(distribution):
            wheel = added.get(canonicalize_name(need.name))
            if wheel and not need.specifier.contains(wheel.version, True):
                print(f"WARNING: {distribution.name} requires {need}, not {wheel.version}.", file=sys.stderr)


def _uninstall(options: argparse.Namespace) -> None:
    installed, bundled = distributions(installed_packages()), distributions(BUNDLED)
    removed = {}
    for name in map(canonicalize_name, options.packages):
        if name in installed:
            removed[f"{name}-{installed[name].version}"] = installed[name]
        elif name in bundled:
            raise PipError(f"{name} is built in, and cannot be uninstalled")
        else:
            print(f"WARNING: Skipping {name} as it is not installed.", file=sys.stderr)
    Folder(installed_packages()).change(removed.values(), [])
    for release in removed:
        print("Successfully uninstalled", release)


def _list(options: argparse.Namespace) -> None:
    rows = [(one.name, one.version) for one in _present().values()]
    if options.format == "json":
        print(json.dumps([{"name": name, "version": version} for name, version in rows]))
    elif options.format == "freeze":
        print(*(f"{name}=={version}" for name, version in rows), sep="\n")
    else:
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        for name, version in (("Package", "Version"), ("-" * widths[0], "-" * widths[1]), *rows):
            print(name.ljust(widths[0]), version)


def _needs(distribution: Distribution) -> list[Requirement]:
    needs = map(Requirement, distribution.requires or ())
    return [need for need in needs if not need.marker or need.marker.evaluate({"extra": ""})]


def _show(options: argparse.Namespace) -> None:
    present, pages = _present(), []
    names = [canonicalize_name(name) for name in options.packages]
    for name in filter(present.__contains__, names):
        about = present[name].metadata
        users = (
            one.name for one in present.values() if name in (canonicalize_name(n.name) for n in _needs(one))
        )
        fields = {key: about.get(key, "") for key in ("Name", "Version", "Summary", "Home-page", "Author")}
        fields["Location"] = str(present[name].locate_file(""))
        fields["Requires"] = ", ".join(sorted(need.name for need in _needs(present[name])))
        fields["Required-by"] = ", ".join(users)
        pages.append("\n".join(f"{key}: {value}" for key, value in fields.items()))
    if missing := [name for name in names if name not in present]:
        print("WARNING: Package(s) not found:", ", ".join(missing), file=sys.stderr)
    if not pages:
        sys.exit(1)
    print("\n---\n".join(pages))


def _parser() -> argparse.ArgumentParser:
    common = argparse.ArgumentParser(add_help=False, argument_default=argparse.SUPPRESS)
    common.add_argument("-q", "--quiet", action="count")
    common.add_argument(*_ALWAYS.split(), action="store_true", help=argparse.SUPPRESS)
    parser = argparse.ArgumentParser("pip", description="Installs pure-Python wheels.", parents=[common])
    parser.add_argument("-V", "--version", action="version", version="pip for Alice's sandbox (python 3.14)")
    commands = parser.add_subparsers(required=True)

    def command(name: str, **defaults: object) -> argparse.ArgumentParser:
        added = commands.add_parser(name, parents=[common])
        added.set_defaults(**defaults)
        return added

    install = command("install", run=_install)
    install.add_argument("packages", nargs="*")
    requirements.add_options(install)
    install.add_argument("-t", "--target", metavar="FOLDER")
    install.add_argument("-U", "--upgrade", action="store_true")
    install.add_argument("--only-binary", help=argparse.SUPPRESS)
    for switch in ("--no-deps", "--pre", "--dry-run"):
        install.add_argument(switch, action="store_true")
    uninstall = command("uninstall", run=_uninstall)
    uninstall.add_argument("packages", nargs="+")
    uninstall.add_argument("-y", "--yes", action="store_true")
    command("list", run=_list).add_argument("--format", choices=("columns", "freeze", "json"))
    command("freeze", run=_list, format="freeze")
    command("show", run=_show).add_argument("packages", nargs="+")
    return parser


def _main() -> None:
    options = _parser().parse_args()
    if "quiet" in options and options.run in (_install, _uninstall):
        sys.stdout = io.StringIO()
    try:
        options.run(options)
    except (PipError, OSError, ValueError) as error:
        sys.exit(f"ERROR: {error}")


_main()
