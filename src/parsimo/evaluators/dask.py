"""What a Dask cluster needs beyond any other executor."""

import threading
import time
import warnings
from collections import Counter
from contextlib import suppress
from copy import copy
from pathlib import Path
from typing import Any

from .base import Task
from .job import Job
from .remote import Remote

_RECOUNT_SECONDS = 3.0
_SMALL_JOB_BYTES = 2**17


class Dask(Remote):
    """Without a number of `slots` it follows the cluster, which grows as its queued jobs start."""

    def __init__(self, job: Job, client: Any, slots: int | None, folders: Path | None) -> None:
        super().__init__(job, client, slots or 0, folders)
        self._slots = slots
        self._threads: dict[str, int] = {}
        self._counted_at = -_RECOUNT_SECONDS
        self._placed: dict[int, str] = {}
        if len(job.problem) > _SMALL_JOB_BYTES:
            # Files are sent once. Unlike scattered data, a task's result is made again if its workers die.
            with warnings.catch_warnings(action="ignore", category=UserWarning):
                self._job = client.submit(copy, job, pure=False)

    @property
    def slots(self) -> int:
        if time.monotonic() - self._counted_at >= _RECOUNT_SECONDS:
            with suppress(OSError, RuntimeError):
                self._threads = self._client.nthreads()
            self._counted_at = time.monotonic()
        return self._slots or max(1, sum(self._threads.values()))

    @slots.setter
    def slots(self, slots: int) -> None:
        self._slots = slots

    def _submit(self, task: Task, **options: Any) -> Any:
        # Dask places tasks by their expected length, and so queues some behind a long one while threads idle.
        free = Counter(self._threads)
        free.subtract(self._placed[slot] for slot in list(self._running) if slot in self._placed)
        if self._threads:
            self._placed[task.worker] = max(self._threads, key=free.__getitem__)
            options = {"workers": [self._placed[task.worker]], "allow_other_workers": True}
        # Without pure=False, it would answer a retry with the first attempt's result.
        return super()._submit(task, pure=False, **options)

    def _watch(self, task: Task, future: Any) -> None:
        # Dask's callbacks share one thread, in which results would be fetched one after the other.
        threading.Thread(target=self._on_done, args=(task, future), daemon=True).start()
