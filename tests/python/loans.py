"""The example's tables, and a folder for each test."""

import contextlib
import shutil
import tempfile
import unittest
from pathlib import Path

import pandas

import cotangent

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
LENDER, BUREAU = (pandas.read_csv(EXAMPLES / "loans" / name, nrows=600) for name in ("lender.csv", "bureau.csv"))
QUICK = {"train": {"steps": 5}, "privacy": {"protect": "labels"}}
ENDLESS = {"model": {"kind": "mlp"}, "train": {"steps": 100_000_000}, "privacy": {"protect": "none"}}


class InFolder(unittest.TestCase):
    """Each test runs in an empty folder, and `scratch` is where temporary files go."""

    def setUp(self):
        root = Path(tempfile.mkdtemp(prefix="cotangent test, "))
        self.addCleanup(shutil.rmtree, root)
        self.scratch = root / "scratch"
        self.scratch.mkdir()
        self.addCleanup(setattr, tempfile, "tempdir", tempfile.tempdir)
        tempfile.tempdir = str(self.scratch)
        self.enterContext(contextlib.chdir(root))

    def train(self, lender=LENDER, bureau=BUREAU, job=None, **more):
        arguments = {"id": "id", "label": "defaulted", "out": "model", "job": QUICK | (job or {}), "quiet": True}
        return cotangent.train(lender, {"bureau": bureau}, **arguments | more)
