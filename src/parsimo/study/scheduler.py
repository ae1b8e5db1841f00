"""Keeps every worker busy until the budget is spent or a rule says stop."""

import heapq
from collections.abc import Callable
from dataclasses import dataclass, field

from parsimo.core.errors import SimulatorError, StudyError
from parsimo.evaluators.base import Evaluator, Finished, Task

from .health import Health, explain
from .interrupts import Interrupts
from .ledger import Ledger
from .stopping import Stopping

ATTEMPTS = 3
ABANDONED_IN_A_ROW = 3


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
    _abandoned: list[Finished] = field(default_factory=list)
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
        except StudyError:
            raise  # nothing more can be stored
        except BaseException as error:
            self._store([finished for finished in self.evaluator.collect() if not self._lost_rows(finished)])
            if isinstance(error, KeyboardInterrupt):
                self.ledger.record.set(stop_reason="interrupted")
                self.ledger.commit()
            raise
        complaint = self._complaint()
        if not complaint:
            self._write_off_abandoned()
        self.ledger.finish(reason or "exhausted")
        if complaint:
            raise SimulatorError(complaint)

    def _fill_workers(self) -> str | None:
        """Start tasks on the idle workers. If something prevents it, say what."""
        ledger, slots = self.ledger, self.evaluator.slots
        reason = "failing" if self._complaint() else self.stopping.reason(ledger.record)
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

    def _lost_rows(self, finished: Finished) -> list[int]:
        """Those that failed through no fault of their design."""
        blameless = ("machine", "timeout") if self.retry_timeouts else ("machine",)
        return [row for row, failure in finished.outcome.failures.items() if failure.kind in blameless]

    def _store(self, arrivals: list[Finished]) -> None:
        for finished in arrivals:
            task = finished.task
            self.ledger.charge(finished.end - finished.start)
            lost = self._lost_rows(finished)
            if not lost:
                self._tell(finished)
            elif kept := sorted(set(range(len(task.ids))) - set(lost)):
                self._tell(finished.only(kept))
            if lost and task.attempt < ATTEMPTS:
                self.evaluator.start(finished.only(lost).task._replace(attempt=task.attempt + 1))
                continue
            if lost:
                self._abandoned.append(finished.only(lost))
            self._tasks_running -= 1
            heapq.heappush(self._free_workers, task.worker)
        self.ledger.commit()
        self.on_results()

    def _tell(self, finished: Finished) -> None:
        self._write_off_abandoned()
        task, outcome, start, end = finished
        self.ledger.tell(task.ids, outcome, start, end, task.worker)
        self.health.finished(len(task.ids), outcome.failures)
        self._designs_running -= len(task.ids)

    def _write_off_abandoned(self) -> None:
        """Designs lost on every try count as failed only once others have run. Otherwise they stay pending."""
        for task, outcome, start, end in self._abandoned:
            outcome.failures = {
                row: failure._replace(kind="machine") for row, failure in outcome.failures.items()
            }
            self.ledger.tell(task.ids, outcome, start, end, task.worker)
            self._designs_running -= len(task.ids)
        self._abandoned.clear()

    def _complaint(self) -> str | None:
        if len(self._abandoned) < ABANDONED_IN_A_ROW:
            return self.health.complaint()
        headline = f"The last {len(self._abandoned)} evaluations were each lost {ATTEMPTS} times"
        remedy = "They cost no budget. Mend the cause, then run again to resume."
        return f"{explain(headline, self._abandoned[-1].outcome.failures[0])}\n{remedy}"
