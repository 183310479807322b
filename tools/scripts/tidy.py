"""Runs clang-tidy for ./dev lint: tidy.py BUILD_FOLDER SOURCE...

Nearly all of clang-tidy's time goes to library headers, so it reads many sources as one translation
unit: a batch. Headers are checked through the sources that include them.
"""

import concurrent.futures
import functools
import json
import os
import pathlib
import re
import shlex
import subprocess
import sys

ROOT = pathlib.Path(__file__).resolve().parents[2]
LARGEST_BATCH = 64

# A .cu file is read as plain C++.
CUDA_FLAGS = ["-DWARPDIFF_EMULATOR", "-DWARPDIFF_DETAIL_LINT", f"-isystem{ROOT}/emu/source/cuda/overrides",
              f"--include={ROOT}/emu/source/cuda/prelude.hpp"]

# clang-format starts what a namespace holds in the first column.
TYPE = re.compile(r"(?:struct|class|union|enum class|enum|using) (\w+)(?: final)? [{:=]")
VALUE = re.compile(r"(?!template|namespace|struct|class|using)\w[^(={]*[ *&](\w+)(?:[\[{;]| =)")
FUNCTION = re.compile(r"(?:\[\[\w+\]\] )?(?!template)\w[^(={]*[ *&](\w+)\(")
TEST = re.compile(r"TEST\w*\((\w+, \w+)\)")


def own_names(path):
    """Pairs of a name that the file declares and its owner, which is the file. A function that
    several files declare and define has no owner."""
    pairs = set()
    is_private = False
    for line in path.read_text().splitlines():
        if line in ("namespace {", "}  // namespace"):
            is_private = line.endswith("{")
        if line == "BENCHMARK_MAIN();":
            pairs.add(("main", path))
        elif found := TYPE.match(line) or VALUE.match(line) or TEST.match(line):
            pairs.add((found[1], path))
        elif found := FUNCTION.match(line):
            is_own = is_private or path.suffix == ".cu" or line.startswith(("inline", "int main("))
            pairs.add((found[1], path if is_own else None))
    return pairs


@functools.cache
def names_in(path):
    """The own_names of a file and of all the project's files that it includes."""
    pairs = own_names(path)
    for included in re.findall(r'^#include "(.+)"', path.read_text(), re.MULTILINE):
        for header in (path.parent / included, ROOT / included):
            if header.is_file():
                pairs |= names_in(header.resolve())
                break
    return pairs


def kind_of(source):
    """What a batch's sources share: their language, their checks, and whether they are tests."""
    settings = [folder for folder in source.parents if (folder / ".clang-tidy").exists()]
    return source.suffix, settings, source.suffix == ".cu" or ROOT / "tests" in source.parents


class Batch:
    def __init__(self, kind):
        self.kind = kind
        self.sources = []
        self.names = set()

    def takes(self, source):
        """Not if the source would give one of the batch's names a second owner."""
        if kind_of(source) != self.kind or len(self.sources) == LARGEST_BATCH:
            return False
        taken = {name for name, _ in self.names - names_in(source)}
        return not any(name in taken for name, _ in names_in(source) - self.names)

    def add(self, source):
        self.sources.append(source)
        self.names |= names_in(source)


def batches_of(sources):
    """Lists of sources, the longest first."""
    batches = []
    for source in sources:
        batch = next((batch for batch in batches if batch.takes(source)), None)
        if batch is None:
            batch = Batch(kind_of(source))
            batches.append(batch)
        batch.add(source)
    return sorted((batch.sources for batch in batches), key=len, reverse=True)


class Tidy:
    def __init__(self, build):
        entries = json.loads((build / "compile_commands.json").read_text())
        self.commands = {pathlib.Path(entry["file"]): entry["command"] for entry in entries}

    def flags_of(self, sources):
        """The definitions and include folders that the build gives to any of the sources."""
        commands = " ".join(self.commands.get(source, "") for source in sources)
        words = shlex.split(commands.replace("-isystem ", "-isystem"))
        return list(dict.fromkeys(word for word in words if re.match("-D|-I|-isystem", word)))

    def run(self, sources):
        # Every part of the library has the include folders that any source needs.
        flags = self.flags_of([ROOT / "core/model/image.cpp", *sources])
        if sources[0].suffix == ".cu":
            flags = CUDA_FLAGS + flags
        return subprocess.run(
            ["clang-tidy", "--quiet", sources[-1], "--", "-xc++", "-std=gnu++20", "-w",
             "-ferror-limit=0", *flags, "-UNDEBUG",
             *(f"--include={source}" for source in sources[:-1])],
            # Huge pages spare it most of its page faults.
            env={**os.environ, "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"},
            stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False)

    def check(self, sources):
        """Prints what is wrong, and says whether nothing is."""
        result = self.run(sources)
        if result.returncode == 0:
            return True
        errors = re.findall(r"^.*\[clang-diagnostic-error\]$", result.stdout, re.MULTILINE)
        if len(sources) == 1 or not errors:
            print(result.stdout, end="", flush=True)
            return False

        # Names may clash in ways that own_names does not see.
        print(f"tidy: splitting a batch, which takes time, since {errors[0]}", flush=True)
        apart = [source for source in sources if any(f"{source}:" in error for error in errors)]
        if len(apart) in (0, len(sources)):
            apart = sources[:len(sources) // 2]
        rest = [source for source in sources if source not in apart]
        return all([self.check(rest), self.check(apart)])


def main(build, *sources):
    batches = batches_of([pathlib.Path(source) for source in sources])
    with concurrent.futures.ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(Tidy(pathlib.Path(build)).check, batches))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
