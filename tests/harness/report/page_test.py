"""The HTML page, in headless Chromium."""

import json
import pathlib
import re
import shutil
import tempfile
import unittest

import sample
from browser import Browser

CHROMIUM = shutil.which("chromium") or sample.skip_all("chromium")

HELPERS = """
var test = name => [...document.querySelectorAll('section.test')]
  .find(section => section.querySelector('h2').innerText.endsWith(name));
var marksAt = (figure, column, row) => [...figure.querySelectorAll('g path:not(.rules)')]
  .filter(path => path.isPointInFill(new DOMPoint(column + 0.5, row + 0.5)))
  .map(path => path.classList[0]);
"""


def luminance(colour):
    levels = [int(level) / 255 for level in re.findall(r"\d+", colour)[:3]]
    red, green, blue = (((level + 0.055) / 1.055) ** 2.4 for level in levels)
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue


class Page(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.scratch = pathlib.Path(tempfile.mkdtemp())
        cls.addClassCleanup(shutil.rmtree, cls.scratch, ignore_errors=True)
        cls.folder, cls.page = cls.scratch / "reports", cls.scratch / "page.html"
        sample.start(cls.folder, "-Dying.*:*.OverrunsOften").wait()
        sample.report(cls.folder, "--html", cls.page)
        cls.browser = Browser(CHROMIUM, cls.scratch / "profile")
        cls.addClassCleanup(cls.browser.close)
        cls.browser.resize(1280, 800)
        cls.browser.open(cls.page)
        cls.browser.evaluate(HELPERS)

    def part(self, test, selector, expression="part.innerText"):
        return self.browser.evaluate(
            f"(part => {expression})(test('{test}').querySelector('{selector}'))")

    def test_it_loads_nothing_else_and_logs_no_error(self):
        requests = self.browser.events_named("Network.requestWillBeSent")
        self.assertEqual([request["request"]["url"] for request in requests], [self.page.as_uri()])
        self.assertEqual(self.browser.events_named("Log.entryAdded"), [])

    def test_a_race_stands_beside_its_source(self):
        hits = self.part("Races", ".listing", "[...part.querySelectorAll('.hit')]"
                         ".map(row => row.innerText.trim().replace(/\\s+/g, ' '))")
        self.assertEqual(hits, [
            f"{sample.line_of('= in[i]')} tile[threadIdx.x] = in[i]; write",
            f"{sample.line_of('= tile[')} out[i] = tile[blockDim.x - 1 - threadIdx.x]; read"])
        self.assertIn("if (blockIdx.x != 5)", self.part("Races", ".listing"))
        self.assertEqual(self.part("Races", "caption"), sample.SOURCE)
        words, source = (self.part("Races", selector, "part.getBoundingClientRect().toJSON()")
                         for selector in (".accesses", ".listing"))
        self.assertLess(words["right"], source["left"])
        self.assertLess(source["top"], words["bottom"])

    def test_a_race_has_its_elements_blocks_and_threads(self):
        self.assertIn("192 raced, in elements 0 to 191", self.part("Races", ".memory"))
        self.assertEqual(self.part("Races", ".memory", "[marksAt(part, 31, 5), marksAt(part, 0, 6)]"),
                         [["ground", "raced"], ["ground"]])
        self.assertEqual(self.part("Races", ".blocks", "[marksAt(part, 4, 0), marksAt(part, 5, 0)]"),
                         [["ground"], ["ground", "guilty"]])
        self.assertIn("192 of 192", self.part("Races", ".threads"))

    def test_a_shaped_buffer_is_drawn_in_its_rows(self):
        self.assertIn("44 × 100 elements", self.part("Differs", ".memory"))
        points = [(40, 20), (20, 20), (97, 20), (40, 42), (100, 20)]
        marks = self.part("Differs", ".memory",
                          f"{json.dumps(points)}.map(point => marksAt(part, ...point))")
        self.assertEqual(marks, [["ground", "mismatched"], ["ground"], ["ground", "unwritten"],
                                 ["ground", "unwritten"], []])

    def test_a_mismatch_has_the_blocks_that_wrote_it(self):
        self.assertIn("in rows 1 to 4, columns 1 to 3", self.part("Differs", ".blocks"))

    def test_the_histogram_counts_every_float(self):
        counts = self.part("Differs", ".histogram",
                           "[...part.querySelectorAll('td.number')].map(cell => cell.textContent)")
        self.assertEqual(sum(int(count.replace(",", "")) for count in counts), 44 * 100)
        bars = self.part("Differs", ".histogram",
                         "[...part.querySelectorAll('.bar')].map(bar => bar.getBBox().height > 1)")
        self.assertEqual(bars, [True] * len(counts))

    def test_ten_million_elements_make_a_small_page(self):
        self.assertIn("2,500 × 4,000 elements", self.part("Elements", ".memory"))
        self.assertLess(self.page.stat().st_size, 500_000)

    def test_many_such_buffers_stay_under_five_megabytes(self):
        folder, page = self.scratch / "many", self.scratch / "many.html"
        folder.mkdir()
        for copy in range(60):
            shutil.copy(next(self.folder.glob("Large*")), folder / f"{copy}.json")
        sample.report(folder, "--html", page)
        self.assertLess(page.stat().st_size, 5_000_000)
        html = page.read_text(encoding="utf-8")
        self.assertEqual(html.count("were never written"), 60)
        self.assertIn("Details are left out", html)

    def test_names_and_source_stay_text(self):
        self.assertEqual(self.part("Names", ".memory figcaption code"), sample.AWKWARD)
        self.assertIn(sample.AWKWARD, self.part("Names", ".memory svg", "part.ariaLabel"))
        self.assertIn("Collide<int, 2>", self.part("Names", "h3"))
        self.assertIn("</code></script><script>", self.part("Names", ".hit"))
        self.assertEqual(self.browser.evaluate("document.querySelectorAll('script, img').length"), 0)

    def test_it_is_legible_in_light_and_dark(self):
        for scheme in ("dark", "light"):
            self.browser.prefer(scheme)
            card = luminance(self.part("Races", "h2",
                                       "getComputedStyle(part.parentNode).backgroundColor"))
            self.assertEqual(card < 0.1, scheme == "dark")
            for selector in ("h2", ".quiet"):
                ink = luminance(self.part("Races", selector, "getComputedStyle(part).color"))
                self.assertGreater((max(ink, card) + 0.05) / (min(ink, card) + 0.05), 4.5)

    def test_it_fits_a_narrow_window(self):
        self.browser.resize(480, 800)
        self.addCleanup(self.browser.resize, 1280, 800)
        self.assertLessEqual(self.browser.evaluate("document.documentElement.scrollWidth"), 480)

    def test_the_keyboard_reaches_a_test(self):
        self.browser.press("Tab", 9)
        self.assertEqual(self.browser.evaluate("document.activeElement.innerText"), "Awkward.Names")
        self.assertTrue(self.browser.evaluate(
            "document.querySelector(document.activeElement.hash) == test('Names')"))


sample.main()
