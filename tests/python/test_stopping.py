"""A run that is cut short leaves no process and no copy of a frame."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

from loans import InFolder

SCRIPT = """
import cotangent, loans
cotangent.train(loans.LENDER, {"bureau": loans.BUREAU}, id="id", label="defaulted", out="model", job=loans.ENDLESS)
"""


def eventually(condition):
    """The deadline only keeps a broken build from hanging."""
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)


def descendants(process):
    children = [
        child for path in Path(f"/proc/{process}/task").glob("*/children") for child in path.read_text().split()
    ]
    return [found for child in children for found in [child, *descendants(child)]]


def is_running(process):
    try:
        return ") Z " not in Path(f"/proc/{process}/stat").read_text()
    except OSError:
        return False


class Stopping(InFolder):
    def start(self):
        """Gives a Python that is training, and the program's processes."""
        variables = os.environ | {"TMPDIR": str(self.scratch), "PYTHONPATH": str(Path(__file__).parent)}
        # A shell's background jobs ignore Ctrl-C.
        script = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)" + SCRIPT
        python = subprocess.Popen(
            [sys.executable, "-B", "-c", script], env=variables, stderr=subprocess.PIPE, text=True, process_group=0
        )
        self.enterContext(python)
        self.addCleanup(python.kill)
        eventually(lambda: any(Path("model").glob("coordinator.*.checkpoint")))
        processes = descendants(python.pid)
        self.assertEqual(len(processes), 3)
        return python, processes

    def check_interrupted(self, send):
        python, processes = self.start()
        send(python.pid, signal.SIGINT)
        self.assertIn("KeyboardInterrupt", python.communicate()[1])
        self.assertEqual([*filter(is_running, processes), *self.scratch.iterdir()], [])

    def test_a_notebooks_interrupt_leaves_nothing(self):
        self.check_interrupted(os.kill)

    def test_a_terminals_interrupt_leaves_nothing(self):
        self.check_interrupted(os.killpg)

    def test_a_killed_python_leaves_no_process_and_no_table(self):
        python, processes = self.start()
        python.kill()
        eventually(lambda: not any(map(is_running, processes)))
        self.assertEqual([path.name for path in self.scratch.glob("*/*") if not path.is_symlink()], ["job.toml"])
