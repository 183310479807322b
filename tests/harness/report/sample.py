"""Runs sample_run.cu and `warpdiff report`, whose paths are this program's two arguments."""

import os
import pathlib
import subprocess
import sys
import unittest

PROGRAM, COMMAND = sys.argv[1:3]
REPOSITORY = pathlib.Path(__file__).resolve().parents[3]
SOURCE = "tests/harness/report/sample_run.cu"
# The buffer's name in Awkward.Names, as a report shows it.
AWKWARD = "</script><img src=x>]]>&\"'{0}[a](1)\\x01\\x1b[2J\\x0a\ufffd\\xef\\xbf\\xbf größe"


def skip_all(missing):
    print(f"skipped: {missing} is not installed; ./dev test installs it")
    sys.exit(77)


def start(folder, tests, output=subprocess.DEVNULL, **variables):
    environment = {"WARPDIFF_GPU": "off", "WARPDIFF_REPORT_DIR": str(folder), **variables}
    if "LD_LIBRARY_PATH" in os.environ:
        environment["LD_LIBRARY_PATH"] = os.environ["LD_LIBRARY_PATH"]
    return subprocess.Popen(
        [PROGRAM, f"--gtest_filter={tests}"], env=environment, stdout=output, stderr=output)


def report(folder, *options, root=REPOSITORY):
    return subprocess.run(
        [COMMAND, "report", folder, "--source-root", root, *options],
        stdout=subprocess.PIPE, stderr=subprocess.STDOUT, encoding="utf-8", check=False)


def line_of(text):
    lines = (REPOSITORY / SOURCE).read_text(encoding="utf-8").splitlines()
    return next(number for number, line in enumerate(lines, 1) if text in line)


def main():
    unittest.main(argv=sys.argv[:1], verbosity=2)
