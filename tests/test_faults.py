import subprocess
import sys

from support import REPOSITORY


def test_a_short_fault_campaign():
    command = [sys.executable, REPOSITORY / "benchmarks" / "faults.py", "--kills", "6"]
    report = subprocess.run(command, capture_output=True, text=True)
    assert report.returncode == 0, report.stderr
    assert report.stdout.count("2 kills") == 3
