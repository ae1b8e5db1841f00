"""Keeps every worker busy until the budget is spent or a rule says stop."""

import heapq
from collections.abc import Callable
from dataclasses import dataclass, field

from parsimo.core.errors import SimulatorError
from parsimo.evaluators.base import Evaluator, Finished, Task

from .interrupts import Interrupts
from .ledger import Ledger
from .stopping import Health, Stopping
from .summary import printable

ATTEMPTS = 3


@dataclass
class Scheduler:
    ledger: Ledger
    evaluator: Evaluator
    stopping: Stopping
    health: Health
    interrupts: Interrupts
    retry_timeouts: bool
    on_results: Callable[[], None]
    _tasks_running: int = 0
    _designs_running: int = 0
    _free_workers: list[int] = field(default_factory=list)

    def run(self) -> None:
        # What an earlier run proposed but did not finish goes first.
        self._queue = self.ledger.record.pending()
        try:
            while True:
                reason = self._fill_workers()
                if not self._tasks_running:
                    break
                self.interrupts.allowing(self.evaluator.wait)
                self._store(self.evaluator.collect())
        except BaseException as error:
            self._store([finished for finished in self.evaluator.collect() if not self._is_lost(finished)])
            if isinstance(error, KeyboardInterrupt):
                self.ledger.record.set(stop_reason="interrupted")
                self.ledger.commit()
            raise
        self.ledger.finish(reason or "exhausted")
        if reason == "failing":
            raise SimulatorError(printable(self.health.complaint() or ""))

    def _fill_workers(self) -> str | None:
        """Start tasks on the idle workers. If something prevents it, say what."""
        ledger, slots = self.ledger, self.evaluator.slots
        reason = "failing" if self.health.complaint() else self.stopping.reason(ledger.record)
        while not reason and self._tasks_running < slots:
            affordable = ledger.budget - ledger.record.n_evaluated - self._designs_running
            if affordable <= 0:
                return "budget"
            idle = slots - self._tasks_running
            if not len(self._queue):
                self._queue = ledger.propose(idle, self.interrupts.allowing)
                if not len(self._queue):
                    return "exhausted"
            size = -(-min(len(self._queue), affordable) // idle) if ledger.problem.vectorized else 1
            ids, self._queue = self._queue[:size], self._queue[size:]
            worker = heapq.heappop(self._free_workers) if self._free_workers else self._tasks_running
            self._tasks_running += 1
            self._designs_running += size
            self.health.started(ids)
            self.evaluator.start(Task(ids, ledger.record.X.view[ids], worker))
        return reason

    def _is_lost(self, finished: Finished) -> bool:
        """Whether it failed through no fault of its design."""
        blameless = ("machine", "timeout") if self.retry_timeouts else ("machine",)
        return any(failure.kind in blameless for failure in finished.outcome.failures.values())

    def _store(self, arrivals: list[Finished]) -> None:
        for finished in arrivals:
            task, outcome, start, end = finished
            self.ledger.charge(end - start)
            if outcome.failures and self._is_lost(finished):
                lost = [
                    row for row, failure in outcome.failures.items() if failure.kind in ("machine", "timeout")
                ]
                if task.attempt < ATTEMPTS:
                    self.evaluator.start(Task(task.ids[lost], task.X[lost], task.worker, task.attempt + 1))
                    kept = sorted(set(range(len(task.ids))) - set(lost))
                    if kept:
                        self._tell(Finished(task._replace(ids=task.ids[kept]), outcome[kept], start, end))
                    continue
                outcome.failures.update({row: outcome.failures[row]._replace(kind="machine") for row in lost})
            self._tell(finished)
            self._tasks_running -= 1
            heapq.heappush(self._free_workers, task.worker)
        self.ledger.commit()
        self.on_results()

    def _tell(self, finished: Finished) -> None:
        task, outcome, start, end = finished
        self.ledger.tell(task.ids, outcome, start, end, task.worker)
        self.health.finished(len(task.ids), outcome.failures)
        self._designs_running -= len(task.ids)
