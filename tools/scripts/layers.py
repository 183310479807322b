"""Refuses includes and namespaces that go against the layers: layers.py ROOT"""

import pathlib
import re
import sys
from collections.abc import Iterator

# The folders that a folder may include, besides itself and the public headers. A file follows the
# first rule whose folder holds it.
MAY_INCLUDE: dict[str, list[str]] = {
    "include": [],
    "core": [],
    "emu/engine": ["core"],
    "emu/checks": ["core", "emu/engine"],
    "emu/source": ["core", "emu/engine"],
    "emu": ["core"],
    "device": ["core"],
    "harness/compare": ["core", "device/instrument"],
    "harness/report": ["core"],
    "harness/pipeline": ["core", "emu", "device", "harness/compare", "harness/npy",
                         "harness/report"],
    "harness/explain": ["core", "emu", "device", "harness/compare", "harness/pipeline",
                        "harness/report"],
    "harness": ["core", "emu", "device"],
    "tools": ["core", "emu", "device", "harness"],
}

SUFFIXES = {".cpp", ".hpp", ".h", ".cu", ".cuh"}
INCLUDE = re.compile(r'\s*#\s*include\s*["<](.+)[">]')
NAMESPACE = re.compile(r"namespace warpdiff::detail::(?:inline )?(core|emu|device|harness|tools)\b")


def problems_in(root: pathlib.Path, source: pathlib.Path) -> Iterator[str]:
    """`source` is relative to `root`."""
    own = next(folder for folder in MAY_INCLUDE if source.is_relative_to(folder))
    for number, line in enumerate((root / source).read_text().splitlines(), 1):
        if (opened := NAMESPACE.match(line)) and opened[1] != source.parts[0]:
            yield f"{source}:{number}: {own} may not open the namespace {opened[1]}"
        if not (include := INCLUDE.match(line)):
            continue
        candidates = [(folder / include[1]).resolve() for folder in (root / source.parent, root)]
        header = next((path for path in candidates if path.is_file()), None)
        allowed = [own, "include", *MAY_INCLUDE[own]]
        if header and not any(header.is_relative_to(root / folder) for folder in allowed):
            yield f"{source}:{number}: {own} may not include {include[1]}"


def main(folder: str) -> int:
    root = pathlib.Path(folder).resolve()
    layers = sorted({pathlib.Path(rule).parts[0] for rule in MAY_INCLUDE})
    sources = [path.relative_to(root) for layer in layers
               for path in sorted((root / layer).rglob("*")) if path.suffix in SUFFIXES]
    problems = [problem for source in sources for problem in problems_in(root, source)]
    for problem in problems:
        print(problem)
    if problems:
        print("docs/architecture.md describes the layers, and tools/scripts/layers.py lists them")
    return int(bool(problems) or not sources)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
