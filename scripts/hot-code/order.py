"""Writes the linker script that groups a program's hot functions.

usage: order.py MAP HITS..., which are lld's map of the program and what trace.c noted in each benchmark

Names end in a hash that differs from build to build, so the script goes by library and by how they begin.
"""

import re
import sys
from bisect import bisect
from collections import Counter, defaultdict
from pathlib import Path
from typing import NamedTuple

# A beginning stands for all its functions once this share of their bytes is hot.
DENSE = 0.6
STEP = 8
# The most cold code to haul in for one hot function, as with the other instances of a generic one.
# The kernel maps this much around each page that is touched anyway.
MOST_FOR_ONE = 64 << 10

IN_MAP = re.compile(r" *(\w+) +\w+ +(\w+) +\d+ +\S*/(\w+)\S*?(\.rlib\(.*\))?:\((\.text\..*)\)")


class Function(NamedTuple):
    address: int
    size: int
    # A pattern for the files that it may come from.
    files: str
    section: str

    def patterns(self) -> list[tuple[str, str]]:
        """Those that match it, from the widest to the narrowest."""
        stem = re.sub(r"(?<=17h)[0-9a-f]{16}E.*|(?<=_R).*|\.(llvm|isra|part|constprop).*", "", self.section)
        return [(self.files, stem[:end]) for end in [*range(STEP, len(stem), STEP), len(stem)]]


def read_map(path: Path) -> list[Function]:
    functions = []
    for found in filter(None, map(IN_MAP.match, path.open())):
        address, size, crate, archive, section = found.groups()
        files = f"*/{crate}-*.rlib:*" if archive else f"*/{crate}-*.o"
        functions.append(Function(int(address, 16), int(size, 16), files, section))
    return sorted(functions)


def choose(functions: list[Function], hot: set[Function]) -> tuple[set[tuple[str, str]], ...]:
    """The patterns that match mostly hot code, and those that match much else."""
    whole: Counter[tuple[str, str]] = Counter()
    used: Counter[tuple[str, str]] = Counter()
    count: Counter[tuple[str, str]] = Counter()
    for function in functions:
        for pattern in function.patterns():
            whole[pattern] += function.size
            used[pattern] += function.size * (function in hot)
            count[pattern] += function in hot
    dense, thin = set(), set()
    for own in map(Function.patterns, hot):
        if widest := next((pattern for pattern in own if used[pattern] >= DENSE * whole[pattern]), None):
            dense.add(widest)
        elif whole[own[-1]] - used[own[-1]] < MOST_FOR_ONE * count[own[-1]]:
            thin.add(own[-1])
    return dense, thin


def main(map_file: Path, runs: list[Path]) -> None:
    functions = read_map(map_file)
    starts = [function.address for function in functions]
    at_work: list[set[Function]] = []
    ever: set[Function] = set()
    for run in runs:
        seen = [(when, functions[bisect(starts, int(at, 16)) - 1]) for when, at in map(str.split, run.open())]
        at_work.append({function for when, function in seen if when == "2"})
        ever.update(function for _, function in seen)

    print("/* Written by `make hot-code`. */\nSECTIONS { .text.hot : {")
    placed: defaultdict[str, list[str]] = defaultdict(list)
    for group in (group for hot in (*at_work, ever) for group in choose(functions, hot)):
        new: defaultdict[str, list[str]] = defaultdict(list)
        for files, beginning in sorted(group):
            if not beginning.startswith(tuple(placed[files])):
                placed[files].append(beginning)
                new[files].append(f"{beginning}*")
        for files, patterns in new.items():
            print(f"{files}(", *patterns, ")", sep="\n")
    print("} } INSERT BEFORE .text;")


if __name__ == "__main__":
    main(Path(sys.argv[1]), [Path(hits) for hits in sys.argv[2:]])
