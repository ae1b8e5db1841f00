"""The [cluster] table of a study file."""

from datetime import time
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from parsimo.core import limits
from parsimo.core.toml_files import Table, Whole, as_list

Count = Annotated[Whole, Field(ge=1, le=limits.WORKERS)]
Lines = Annotated[list[str], BeforeValidator(as_list)]


class ClusterTable(Table):
    """`cores`, `memory` and `walltime` are those of one job. `options` go to dask-jobqueue as they are."""

    system: Annotated[Literal["slurm", "pbs", "sge", "lsf"], BeforeValidator(lambda name: str(name).lower())]
    jobs: Count = 1
    cores: Count = 1
    cores_per_evaluation: Count = 1
    memory: str
    walltime: Annotated[str, BeforeValidator(lambda value: str(value) if isinstance(value, time) else value)]
    queue: str | None = None
    account: str | None = None
    interface: str | None = None
    host: str | None = None
    python: str | None = None
    job_script_prologue: Lines = []  # noqa: RUF012
    job_extra_directives: Lines = []  # noqa: RUF012
    options: dict[str, Any] = {}  # noqa: RUF012

    @model_validator(mode="after")
    def _fits(self) -> Self:
        if self.cores_per_evaluation > self.cores:
            raise ValueError("cores_per_evaluation is more than the cores of a job. Raise cores.")
        if not self.memory.strip()[-1:].isalpha():
            raise ValueError(f'memory is "{self.memory}", with no unit. Write it as "16GB".')
        return self

    @property
    def evaluations_per_job(self) -> int:
        return self.cores // self.cores_per_evaluation

    @property
    def workers(self) -> int:
        return min(self.jobs * self.evaluations_per_job, limits.WORKERS)

    def job_options(self) -> dict[str, Any]:
        """In dask-jobqueue's words. What is not set is left to the site's configuration."""
        given = self.model_dump(exclude={"system", "jobs", "cores_per_evaluation", "host", "options"})
        if self.system in ("sge", "lsf"):
            given["project"] = given.pop("account")
        return {name: value for name, value in given.items() if value} | self.options
