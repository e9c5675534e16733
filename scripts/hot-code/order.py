"""Writes the linker script that groups a program's hot functions.

usage: order.py SYMBOLS HITS, the outputs of `nm -S` and of trace.c

Names end in a hash that differs from build to build, so the script goes by how they begin.
"""

import re
import sys
from collections import Counter
from pathlib import Path

# A beginning stands for all its functions once this share of their bytes is hot.
DENSE = 0.4
STEP = 8
# The kernel maps this much around a page that is touched. Hauling in more to spare it gains nothing.
MAPPED_AT_ONCE = 64 << 10


def beginnings(name: str) -> list[str]:
    """Patterns that match the function, from the widest to the narrowest."""
    stem = re.sub(r"(?<=17h)[0-9a-f]{16}E.*|\.(llvm|isra|part|constprop|cold).*", "", name)
    return [stem[:end] + "*" for end in [*range(STEP, len(stem), STEP), len(stem)]]


def patterns(sizes: dict[str, int], hot: set[str]) -> tuple[set[str], set[str]]:
    """Those that match mostly hot code, and those that match much else, such as a generic function's."""
    whole: Counter[str] = Counter()
    used: Counter[str] = Counter()
    functions: Counter[str] = Counter()
    for name, size in sizes.items():
        for beginning in beginnings(name):
            whole[beginning] += size
            used[beginning] += size * (name in hot)
            functions[beginning] += name in hot
    dense, thin = set(), set()
    for name in hot:
        own = beginnings(name)
        if shortest := next((each for each in own if used[each] >= DENSE * whole[each]), None):
            dense.add(shortest)
        elif whole[own[-1]] < MAPPED_AT_ONCE * functions[own[-1]]:
            thin.add(own[-1])
    return dense, thin


def main(symbols: Path, hits: Path) -> None:
    functions = {int(at, 16): (name, int(size, 16)) for at, size, _, name in map(str.split, symbols.open())}
    # The standard library has names of another form, and is small enough to take whole.
    sizes = {name: size for name, size in functions.values() if not name.startswith("_R")}
    seen = [(when, functions[int(at, 16)][0]) for when, at in map(str.split, hits.open())]
    at_work = {name for when, name in seen if when == "2" and name in sizes}
    at_start = {name for when, name in seen if when == "1" and name in sizes}

    print("/* Written by `make hot-code`. */\nSECTIONS { .text.hot : {")
    placed: list[str] = []
    for group in (*patterns(sizes, at_work), {"_R*", "unlikely.*"}, *patterns(sizes, at_start | at_work)):
        covered = tuple(pattern.removesuffix("*") for pattern in placed)
        new = sorted(pattern for pattern in group if not pattern.startswith(covered))
        placed += new
        if new:
            print("*(", *(f".text.{pattern}" for pattern in new), ")", sep="\n")
    print("} } INSERT BEFORE .text;")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
