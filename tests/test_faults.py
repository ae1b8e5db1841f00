import subprocess
import sys

from support import REPOSITORY


def test_a_short_fault_campaign():
    """The faults of clusters each have a test in evaluators/."""
    kinds = ["--only", "Serial run killed", "--only", "Run with 4 workers killed"]
    command = [sys.executable, REPOSITORY / "benchmarks" / "faults.py", "--faults", "4", *kinds]
    report = subprocess.run(command, capture_output=True, text=True)
    assert report.returncode == 0, report.stderr
    assert report.stdout.count("2 times") == 2
