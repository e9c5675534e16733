"""Chooses a version of each package, with resolvelib."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import Distribution
from typing import Any

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version
from resolvelib import AbstractProvider, BaseReporter, ResolutionImpossible, ResolutionTooDeep, Resolver

from _alice.absent import advice
from _alice.archive import BUNDLED

from . import PipError
from .index import Index, Link
from .wheel import Wheel, native_refusal

MAX_ROUNDS = 500


@dataclass
class Candidate:
    name: str
    version: Version
    extras: frozenset[str]
    source: Wheel | Distribution


@dataclass
class Provider(AbstractProvider[Requirement, Candidate, str]):
    index: Index
    #: What is bundled or installed.
    present: dict[str, Distribution]
    #: The names for which a newer release is preferred to the one that is present.
    upgrades: set[str] = field(default_factory=set)
    #: What a requirements file allows, by name.
    hashes: dict[str, list[str]] = field(default_factory=dict)
    allows_prereleases: bool = False
    follows_dependencies: bool = True

    def __post_init__(self) -> None:
        self._releases = cache(self.index.releases)
        self._wheels: dict[str, Wheel] = {}

    def identify(self, requirement_or_candidate: Requirement | Candidate) -> str:
        """As in pip, a package with extras is resolved apart, and depends on the plain one."""
        extras = ",".join(sorted(requirement_or_candidate.extras))
        return canonicalize_name(requirement_or_candidate.name) + (f"[{extras}]" if extras else "")

    def get_preference(self, identifier: str, *_: Any, **__: Any) -> Any:
        return "[" not in identifier, identifier

    def _wheel(self, name: str, link: Link) -> Wheel:
        if link.url not in self._wheels:
            if self.hashes and name not in self.hashes:
                raise PipError(f"the requirements file gives hashes, but none for {name}")
            print(f"Collecting {link.filename}")
            self._wheels[link.url] = Wheel(link, self.hashes.get(name, []))
        return self._wheels[link.url]

    def _sources(
        self, name: str, wanted: SpecifierSet, refused: set[Version]
    ) -> Iterator[Wheel | Distribution]:
        """The best first. The index is asked only if what is present will not do."""
        present = self.present.get(name)
        if present and not (
            wanted.contains(present.version, True) and Version(present.version) not in refused
        ):
            present = None
        if present and name not in self.upgrades:
            yield present
        if not present and advice(name):
            raise native_refusal(name, wanted)
        releases, is_pinned = self._releases(name), any(one.operator in ("==", "===") for one in wanted)
        usable = (version for version, links in releases.items() if is_pinned or not links[0].is_yanked)
        versions = sorted(wanted.filter(usable, self.allows_prereleases or None), reverse=True)
        for version in (version for version in versions if version not in refused):
            pure = next((link for link in releases[version] if link.is_pure_wheel()), None)
            if present and name in self.upgrades and version <= Version(present.version):
                break
            if pure:
                yield self._wheel(name, pure)
            elif not present and version == versions[0]:
                # Going back to a pure release of long ago would be a surprise.
                if any(link.filename.endswith(".whl") for link in releases[version]):
                    raise native_refusal(name, version)
                raise PipError(
                    f"{name} {version} comes only as source, which cannot be built in this sandbox"
                )
        if present and name in self.upgrades:
            yield present

    def find_matches(
        self,
        identifier: str,
        requirements: Mapping[str, Iterator[Requirement]],
        incompatibilities: Mapping[str, Iterator[Candidate]],
    ) -> Callable[[], Iterator[Candidate]]:
        name, own = identifier.partition("[")[0], list(requirements[identifier])
        related = [
            one for other in requirements if other.partition("[")[0] == name for one in requirements[other]
        ]
        wanted = SpecifierSet(",".join(str(one.specifier) for one in related))
        refused = {candidate.version for candidate in incompatibilities[identifier]}
        url = next((one.url for one in related if one.url), None)

        def candidates() -> Iterator[Candidate]:
            for source in [self._wheel(name, Link.of(url))] if url else self._sources(name, wanted, refused):
                version = Version(str(source.version))
                if version not in refused and wanted.contains(version, True):
                    yield Candidate(name, version, frozenset(own[0].extras), source)

        return candidates

    def is_satisfied_by(self, requirement: Requirement, candidate: Candidate) -> bool:
        return requirement.specifier.contains(candidate.version, True)

    def get_dependencies(self, candidate: Candidate) -> Iterator[Requirement]:
        if candidate.extras:
            yield Requirement(f"{candidate.name}=={candidate.version}")
        source = candidate.source
        # A bundled library has all that it needs, or a stand-in for it.
        is_bundled = isinstance(source, Distribution) and str(source.locate_file("")) == BUNDLED
        if not self.follows_dependencies or is_bundled and not candidate.extras:
            return
        for requirement in map(Requirement, source.requires or ()):
            marker = requirement.marker
            is_plain = not marker or marker.evaluate({"extra": ""})
            if (
                (
                    marker
                    and not is_plain
                    and any(marker.evaluate({"extra": extra}) for extra in candidate.extras)
                )
                or is_plain
                and not candidate.extras
            ):
                yield requirement


def resolve(requirements: Iterable[Requirement], provider: Provider) -> list[Candidate]:
    try:
        result = Resolver(provider, BaseReporter()).resolve(requirements, MAX_ROUNDS)
    except ResolutionImpossible as error:
        causes = {
            f"{cause.requirement}{f' (for {cause.parent.name})' if cause.parent else ''}"
            for cause in error.causes
        }
        raise PipError(f"No matching distribution found for {' and '.join(sorted(causes))}") from None
    except ResolutionTooDeep:
        raise PipError(f"no versions that fit together were found in {MAX_ROUNDS} steps. Pin some") from None
    return [candidate for _, candidate in sorted(result.mapping.items()) if not candidate.extras]
