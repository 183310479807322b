"""A sharded run's reports, as readers that are not warpdiff's see them."""

import json
import os
import pathlib
import pty
import shutil
import subprocess
import tempfile
import unittest
import urllib.parse

import sample

try:
    import junitparser
except ImportError:
    sample.skip_all("python3-junitparser")

AWKWARD_PATH = "src/a b#%<&>ü.cu"


class InScratchFolder(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.scratch = pathlib.Path(tempfile.mkdtemp())
        cls.addClassCleanup(shutil.rmtree, cls.scratch)


class ShardedRun(InScratchFolder):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.folder = cls.scratch / "not yet made"
        processes = [sample.start(cls.folder / "elsewhere", "Dying.*")]
        for shard in "012":
            processes.append(sample.start(cls.folder, "-Large.*:Dying.*",
                                          GTEST_TOTAL_SHARDS="3", GTEST_SHARD_INDEX=shard))
        for process in processes:
            process.wait()
        cls.summary, cls.cases, cls.sarif = cls.convert(cls.folder)

    @classmethod
    def convert(cls, folder, **options):
        junit, sarif = cls.scratch / "junit.xml", cls.scratch / "out.sarif"
        summary = sample.report(folder, "--junit", junit, "--sarif", sarif, **options)
        cls.junit = junitparser.JUnitXml.fromfile(str(junit))
        cases = {f"{case.classname}.{case.name}": case for suite in cls.junit for case in suite}
        log = json.loads(sarif.read_text(encoding="utf-8"))
        assert log["version"] == "2.1.0"
        return summary, cases, log["runs"][0]

    def result_of(self, test, sarif=None):
        results = (sarif or self.sarif)["results"]
        return next(result for result in results
                    if test in result["properties"]["tests"] and result["level"] == "error")

    def test_each_test_has_one_file(self):
        files = [json.loads(path.read_text()) for path in self.folder.rglob("*") if path.is_file()]
        by_name = {file["test"]["name"]: file for file in files}
        self.assertEqual((len(files), len(by_name)), (7, 7))
        self.assertEqual(by_name["Fill.IsClean"]["totals"]["launches"], 2)
        often = by_name["Fill.OverrunsOften"]
        self.assertEqual((often["schema"], often["verdict"], often["gpu"]), (1, "bug", "none"))
        self.assertEqual((len(often["findings"]), often["totals"]["repeated"]), (1, 199))

    def test_summary(self):
        self.assertIn("verdict: bug (7 tests: 4 with a bug, 2 inconclusive, 1 clean; "
                      "7 compared no GPU)", self.summary.stdout)
        self.assertIn(sample.AWKWARD, self.summary.stdout)
        self.assertNotIn("\x1b", self.summary.stdout)

    def test_junit_passes_only_what_is_clean(self):
        outcomes = {name: [(type(result).__name__, result.type) for result in case.result]
                    for name, case in self.cases.items()}
        self.assertEqual(outcomes, {
            "Awkward.Names": [("Failure", "data_race")],
            "Dying.EndsTheProcess": [("Error", "not_checked")],
            "Fill.FailsOtherwise": [("Error", "not_checked")],
            "Fill.IsClean": [],
            "Fill.OverrunsOften": [("Failure", "out_of_bounds")],
            "Reverse.Races": [("Failure", "data_race")],
            "Vignette.Differs": [("Failure", "output_mismatch")]})
        self.assertIn("no GPU was compared", self.cases["Fill.IsClean"].system_out)
        self.assertIn("--gtest_filter=Reverse.Races\n", self.cases["Reverse.Races"].result[0].text)

    def test_junit_keeps_names_as_text(self):
        failure = self.cases["Awkward.Names"].result[0]
        self.assertIn(sample.AWKWARD, failure.message)
        self.assertIn("Collide<int, 2>", failure.text)
        self.assertIn("</script> ]]> -->", failure.text)

    def test_sarif_results_can_be_annotations(self):
        rules = self.sarif["tool"]["driver"]["rules"]
        fingerprints = set()
        for result in self.sarif["results"]:
            rule = rules[result["ruleIndex"]]
            self.assertEqual(rule["id"], result["ruleId"])
            self.assertTrue(rule["shortDescription"]["text"])
            place = result["locations"][0]["physicalLocation"]
            self.assertEqual(place["artifactLocation"]["uri"], sample.SOURCE)
            self.assertGreater(place["region"]["startLine"], 1)
            fingerprints.add(result["partialFingerprints"]["primaryLocationLineHash"])
        self.assertEqual(len(fingerprints), 7)
        lines = {location["physicalLocation"]["region"]["startLine"]
                 for location in self.result_of("Reverse.Races")["relatedLocations"]}
        self.assertEqual(lines, {sample.line_of("= in[i]"), sample.line_of("= tile[")})

    def test_sarif_keeps_names_as_text(self):
        message = self.result_of("Awkward.Names")["message"]["text"].format()
        self.assertIn(sample.AWKWARD.replace("](", "] ("), message)

    def test_sarif_knows_a_finding_again_in_another_checkout_after_an_edit(self):
        record = json.loads(next(self.folder.glob("Reverse*")).read_text())
        record["launches"][0]["grid"] = [99, 1, 1]
        record["findings"][0]["accesses"].reverse()
        for access in record["findings"][0]["accesses"]:
            access["file"] = f"/elsewhere/{AWKWARD_PATH}/sample_run.cu"
            access["line"] += 10
        moved = self.scratch / "moved"
        moved.mkdir()
        (moved / "a.json").write_text(json.dumps(record))
        result = self.result_of("Reverse.Races", self.convert(moved, root="/elsewhere")[2])
        self.assertEqual(result["partialFingerprints"],
                         self.result_of("Reverse.Races")["partialFingerprints"])
        uri = result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"]
        self.assertEqual(uri, urllib.parse.quote(f"{AWKWARD_PATH}/sample_run.cu"))

    def test_a_damaged_file_shows_in_every_format(self):
        folder = self.scratch / "damaged"
        folder.mkdir()
        clean = shutil.copy(next(self.folder.glob("Fill.IsClean*")), folder)
        self.assertEqual(sample.report(folder).returncode, 0)
        (folder / "cut.json").write_bytes(pathlib.Path(clean).read_bytes()[:50])
        summary, cases, sarif = self.convert(folder)
        self.assertNotEqual(summary.returncode, 0)
        self.assertIn("cut.json: it is damaged: its JSON is cut short", summary.stdout)
        self.assertEqual((self.junit.tests, self.junit.errors), (2, 1))
        self.assertIn("cut short", cases[f"warpdiff.{folder}/cut.json"].result[0].message)
        self.assertFalse(sarif["invocations"][0]["executionSuccessful"])


class Output(InScratchFolder):
    def on_terminal(self, **variables):
        ours, theirs = pty.openpty()
        with sample.start("", "Reverse.*", theirs, GTEST_COLOR="no", **variables):
            os.close(theirs)
            text = b""
            with open(ours, "rb", buffering=0) as terminal:
                while b"FAILED" not in text:
                    text += terminal.read(4096)
        return text

    def test_colour_follows_the_terminal(self):
        self.assertIn(b"\x1b[1;31merror[data-race]\x1b[0m", self.on_terminal())
        for variables in ({"NO_COLOR": "1"}, {"TERM": "dumb"},
                          {"GTEST_OUTPUT": f"xml:{self.scratch}/gtest.xml"}):
            self.assertIn(b"\nerror[data-race]: ", self.on_terminal(**variables))
        piped = sample.start("", "Reverse.*", subprocess.PIPE).communicate()[0]
        self.assertIn(b"\nerror[data-race]: ", piped)

    def test_a_folder_that_cannot_be_made_is_named_once(self):
        (self.scratch / "file").touch()
        process = sample.start(self.scratch / "file/reports", "Fill.IsClean", subprocess.PIPE)
        errors = process.communicate()[1].decode()
        self.assertEqual(errors.count("file/reports): Not a directory"), 1)
        self.assertEqual(process.returncode, 0)


sample.main()
