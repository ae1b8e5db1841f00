"""Arguments that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

StudyFile = Annotated[Path, Argument(metavar="STUDY.toml", help="The study file.")]
AnyStudy = Annotated[Path, Argument(metavar="STUDY", help="A study file (.toml) or a stored study (.db).")]
Stored = Annotated[
    Path | None, Option("--study", help="The stored study. By default STUDY.db, beside the study file.")
]
Budget = Annotated[int | None, Option(help="The total number of evaluations, over all restarts.")]
Seed = Annotated[int | None, Option(help="The seed of a new study.")]
AlgorithmName = Annotated[str | None, Option(help="The algorithm of a new study; see `parsimo list`.")]
WarmStart = Annotated[
    Path | None, Option(help="Earlier results, as CSV or a stored study. They cost no budget.")
]


def is_study_file(path: Path) -> bool:
    return path.suffix.lower() == ".toml"


def stored_path(path: Path, override: Path | None = None) -> Path:
    return override or (path.with_suffix(".db") if is_study_file(path) else path)
