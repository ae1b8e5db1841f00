"""Prints the speed table: each of our jobs beside its peer, in the same run and on the same threads.

env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE python benchmarks/speed [PART ...]
"""

import sys
from importlib import import_module
from pathlib import Path

PARTS = sorted(path.stem for path in Path(__file__).parent.glob("*.py") if "\ndef rows(" in path.read_text())


def duration(seconds):
    return f"{seconds:.3g} s" if seconds >= 1 else f"{1000 * seconds:.3g} ms"


def cells(row):
    ratio = row.peer_seconds / row.ours_seconds
    verdict = (
        "" if row.target is None else f"{row.target:.2g}x: {'met' if ratio >= row.target else '**missed**'}"
    )
    memory = " / ".join(f"{mib:.3g}" for mib in (row.ours_mib, row.peer_mib) if mib is not None)
    times = duration(row.ours_seconds), duration(row.peer_seconds)
    return row.what, row.peer, *times, f"{ratio:.3g}x", verdict, memory, row.quality


if unknown := set(sys.argv[1:]) - set(PARTS):
    sys.exit(f"No such part: {', '.join(unknown)}. The parts are {', '.join(PARTS)}.")
print(
    "| What | Beside | Ours | Peer | Faster | Target | Peak MiB, ours / peer | Result |\n"
    + "| --- " * 8
    + "|"
)
for part in sys.argv[1:] or PARTS:
    for row in import_module(part).rows():
        print("|", " | ".join(cells(row)), "|", flush=True)
