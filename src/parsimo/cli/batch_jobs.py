"""The program behind [cluster]: a Dask scheduler, and the batch jobs that are its workers.

It is a process of its own, so that it can cancel the jobs when its input closes, even if the run is killed.
It reads one line of JSON, answers with the scheduler's address, and may later write one complaint.
"""

import asyncio
import json
import logging
import math
import os
import shlex
import signal
import sys
import tempfile
import time
from contextlib import suppress
from importlib import import_module
from itertools import count
from pathlib import Path
from typing import Any

import dask.config
from distributed import Scheduler, Security

from parsimo.core.errors import ParsimoError
from parsimo.core.outcome import LOG_TAIL

from .cluster import KEY_FILE, security
from .cluster_table import ClusterTable

_TEND_SECONDS = 0.5
_LEAVE_SECONDS = 2.0
_RESUBMIT_SECONDS = 60.0
_STILLBORN_IN_A_ROW = 3


class Jobs:
    """Submits jobs as the run has use for them, and replaces those that end. It works in their folder."""

    def __init__(self, table: ClusterTable, scheduler: Any) -> None:
        self._table, self._scheduler = table, scheduler
        self._kind = getattr(import_module(f"dask_jobqueue.{table.system}"), f"{table.system.upper()}Job")
        self._names = (f"parsimo-{number}" for number in count(1))
        self._live: dict[str, Any] = {}
        self._joined: set[str] = set()
        self._stillborn = 0
        self._next_submission = 0.0

    async def tend(self) -> None:
        present = {worker.name for worker in self._scheduler.workers.values()}
        self._joined |= present
        for name in [name for name in self._live if name not in present]:
            if name in self._joined or Path(f"{name}.ended").exists():
                job = self._live.pop(name)
                await job.close()
                self._stillborn = 0 if name in self._joined else self._stillborn + 1
                if self._stillborn == _STILLBORN_IN_A_ROW:
                    raise ParsimoError(self._never_joined(job))
        tasks = sum(task.state in ("no-worker", "processing") for task in self._scheduler.tasks.values())
        wanted = min(self._table.jobs, math.ceil(tasks / self._table.evaluations_per_job))
        if len(self._live) < wanted and time.monotonic() >= self._next_submission:
            await self._submit()

    async def _submit(self) -> None:
        name = next(self._names)
        try:
            self._live[name] = await self._job(name)
        except (OSError, RuntimeError, TypeError, ValueError) as error:
            refusal = f"Cannot submit a job to {self._table.system.upper()}: {_cause(error)}"
            if not self._live and not self._joined:
                raise ParsimoError(
                    f"{refusal}\nCheck [cluster], and run where jobs can be submitted."
                ) from None
            print(f"{refusal}\nTrying again in a minute.", file=sys.stderr)
            self._next_submission = time.monotonic() + _RESUBMIT_SECONDS
        else:
            if name == "parsimo-1":
                print(
                    f"Submitting jobs to {self._table.system.upper()}. Their logs go to {Path.cwd()}",
                    file=sys.stderr,
                )

    def _job(self, name: str) -> Any:
        table, options = self._table, self._table.job_options()
        site = dask.config.get(f"jobqueue.{table.system}")
        # Paths are relative, since dask-jobqueue does not quote them.
        folder = shlex.quote(os.getcwd())  # noqa: PTH109
        options["job_script_prologue"] = [
            f"cd {folder}",
            f"note_end() {{ touch {folder}/{name}.ended; }}; trap note_end EXIT",
            f"export OMP_NUM_THREADS={table.cores_per_evaluation}",
            *(options.get("job_script_prologue") or site.get("job-script-prologue") or []),
        ]
        options["worker_extra_args"] = [
            *(
                "--nthreads",
                table.evaluations_per_job,
                "--no-dashboard",
                "--dashboard-address",
                "127.0.0.1:0",
            ),
            *(options.get("worker_extra_args") or site.get("worker-extra-args") or []),
        ]
        ours = {
            "processes": 1,  # each evaluation gets a process of its own anyway
            "nanny": False,
            "python": site.get("python") or shlex.quote(sys.executable),
            "job_name": "parsimo",
            "log_directory": ".",
            "protocol": "tls://",
            "security": security(Path(KEY_FILE)),
        }
        return self._kind(self._scheduler.address, name, **ours | options)

    def _never_joined(self, job: Any) -> str:
        logs = sorted(Path().glob(f"*{job.job_id}*"))
        tail = "\n".join(log.read_text(errors="replace")[-LOG_TAIL // 2 :].strip() for log in logs).strip()
        return (
            f"{_STILLBORN_IN_A_ROW} jobs in a row ended before their workers joined. The last one said:\n{tail}\n"
            f"The logs are in {Path.cwd()}. The nodes must have this Python, and reach {self._scheduler.address}: "
            "see job_script_prologue and interface under [cluster]."
        )

    async def cancel(self) -> None:
        await asyncio.gather(*(job.close() for job in self._live.values()), return_exceptions=True)
        # Workers that outlive their scheduler end their logs with tracebacks.
        deadline = time.monotonic() + _LEAVE_SECONDS
        while self._scheduler.workers and time.monotonic() < deadline:
            await asyncio.sleep(0.05)
        for note in Path().glob("*.ended"):
            note.unlink()


def _cause(error: Exception) -> str:
    """What the submitting program said, without dask-jobqueue's frame around it."""
    return str(error).rpartition("stderr:\n")[2].strip() or str(error)


def _say(**message: str) -> None:
    with suppress(OSError):
        os.write(1, json.dumps(message).encode() + b"\n")


async def _serve(table: ClusterTable) -> None:
    stop, loop = asyncio.Event(), asyncio.get_running_loop()
    loop.add_reader(0, stop.set)
    loop.add_signal_handler(signal.SIGTERM, stop.set)
    # Whoever can reach a Dask scheduler can run code as its owner, so it answers only to this key.
    temporary = Security.temporary()  # type: ignore[no-untyped-call]
    Path(KEY_FILE).touch(0o600)
    Path(KEY_FILE).write_text(temporary.tls_client_key + temporary.tls_client_cert)
    import_module("dask_jobqueue")  # it loads the site's settings
    interface = table.interface or dask.config.get(f"jobqueue.{table.system}.interface")
    async with Scheduler(
        **({"host": table.host} if table.host else {"interface": interface}),
        protocol="tls://",
        port=0,
        security=security(Path(KEY_FILE)),
        dashboard=False,
        dashboard_address="127.0.0.1:0",
    ) as scheduler:
        jobs = Jobs(table, scheduler)
        _say(address=scheduler.address, folder=str(Path.cwd()))
        try:
            while not stop.is_set():
                await jobs.tend()
                await asyncio.sleep(_TEND_SECONDS)
        except ParsimoError as error:
            _say(complaint=str(error))
        finally:
            loop.remove_reader(0)
            await jobs.cancel()


def main() -> None:
    request = json.loads(input())
    logging.disable()
    dask.config.set({"distributed.scheduler.http.routes": []})
    home = Path(request["folder"])
    try:
        home.mkdir(parents=True, exist_ok=True)
        os.chdir(folder := Path(tempfile.mkdtemp(prefix=time.strftime("%Y%m%d-%H%M%S-"), dir=home)))
        try:
            asyncio.run(_serve(ClusterTable(**request["table"])))
        finally:
            with suppress(OSError):
                Path(KEY_FILE).unlink()
                folder.rmdir()
                home.rmdir()
    except (OSError, RuntimeError, ValueError) as error:
        _say(complaint=f"Cannot start a Dask scheduler for [cluster]: {error.__cause__ or error}")


if __name__ == "__main__":
    main()
