"""The check of the layers passes on the checkout, and fails on each way to go against them."""

import pathlib
import subprocess
import sys
import tempfile
import unittest

ROOT = pathlib.Path(__file__).resolve().parents[3]
HEADERS = ["core/a.hpp", "emu/engine/a.hpp", "emu/debugger/a.hpp", "device/a.hpp", "harness/a.hpp"]


def check(root):
    return subprocess.run([sys.executable, "-B", ROOT / "tools/scripts/layers.py", root],
                          capture_output=True, text=True, check=False)


def check_with(source, line):
    with tempfile.TemporaryDirectory() as folder:
        for name in [*HEADERS, source]:
            path = pathlib.Path(folder, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(line if name == source else "")
        return check(folder)


class Layers(unittest.TestCase):
    def test_the_checkout_keeps_to_them(self):
        result = check(ROOT)
        self.assertEqual(result.returncode, 0, result.stdout)

    def test_a_lower_layer_may_be_included(self):
        self.assertEqual(check_with("harness/b.cpp", '#include "device/a.hpp"').returncode, 0)

    def test_all_else_is_refused(self):
        for source, line in [("core/b.cpp", '#include "harness/a.hpp"'),
                             ("emu/b.cpp", '#include "device/a.hpp"'),
                             ("device/b.hpp", "#include <emu/engine/a.hpp>"),
                             ("emu/engine/b.cpp", '#include "../debugger/a.hpp"'),
                             ("include/warpdiff/b.hpp", '#include "core/a.hpp"'),
                             ("core/b.hpp", "namespace warpdiff::detail::harness {")]:
            with self.subTest(line):
                result = check_with(source, line)
                self.assertEqual(result.returncode, 1)
                self.assertIn(f"{source}:1:", result.stdout)


if __name__ == "__main__":
    unittest.main()
