"""Reads the peers' figures, which are kept outside the repository."""

import csv
import os
from pathlib import Path


def reference_rows(name):
    path = Path(os.environ.get("PARSIMO_REFERENCE_DATA", ""), name)
    if not path.exists():
        raise SystemExit(f"Set PARSIMO_REFERENCE_DATA to the folder that holds {name}.")
    return list(csv.DictReader(path.read_text().splitlines()))
