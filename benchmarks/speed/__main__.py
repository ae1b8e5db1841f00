"""Writes the tables of benchmarks/results/speed.md. Each peer is timed in the same run, on one thread too.

env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE python benchmarks/speed [PART ...]
"""

import compileall
import os
import sys
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1]))

from pages import write_table

PARTS = ["evolution", "sapo_step", "wgan", "auto_step", "interfaces", "threads", "growth"]
ON_REQUEST = ["wgan_gpu"]

if unknown := set(sys.argv[1:]) - {*PARTS, *ON_REQUEST}:
    sys.exit(f"No such part: {', '.join(unknown)}. The parts are {', '.join(PARTS + ON_REQUEST)}.")
os.environ["OMP_NUM_THREADS"] = "1"  # before NumPy and PyTorch load
compileall.compile_dir(*find_spec("parsimo").submodule_search_locations, quiet=1)  # as pip leaves a package

for part in sys.argv[1:] or PARTS:
    rows = []
    for row in import_module(part).rows():
        rows.append(row)
        print(*row.cells(), sep=" | ", flush=True)
    write_table("speed.md", part, [rows[0].COLUMNS, *(row.cells() for row in rows)])
