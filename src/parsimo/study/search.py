"""Drives an algorithm: seeds it, feeds it results, and turns its proposals into new designs."""

import logging
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any

import numpy as np
from numpy.random import Generator
from threadpoolctl import ThreadpoolController

import parsimo
from parsimo.algorithms import describe
from parsimo.core.algorithm import Algorithm, Proposal
from parsimo.core.arrays import Ints
from parsimo.core.errors import InputError
from parsimo.core.problem import Problem
from parsimo.journal import snapshot
from parsimo.journal.record import Record

from .archive import Archive

_ATTEMPTS = 5
_LISTABLE_DESIGNS = 2**20
_SAMPLED_NUMBERS = 2**21

logger = logging.getLogger("parsimo")


class Search:
    def __init__(self, problem: Problem, record: Record, algorithm: Algorithm[Any]) -> None:
        self._record, self.algorithm = record, algorithm
        self.run = Archive(problem, record)
        self._started = False
        self._state: Any = None
        #: How many results the state has taken in.
        self._seen = 0
        self._refuse_unsuitable()

    def _refuse_unsuitable(self) -> None:
        n_obj = self.run.n_obj
        refusal = self.algorithm.refusal(self.run)
        if n_obj not in self.algorithm.objectives:
            refusal = f"it does not take {n_obj} objective{'s' * (n_obj > 1)}"
        if refusal:
            name = describe(self.algorithm)[0]
            raise InputError(f'{name} cannot take this problem: {refusal.rstrip(".")}. Use algorithm "auto".')

    def snapshot(self) -> tuple[bytes, bytes]:
        return snapshot.encode([parsimo.__version__, self._started, self._seen, self._state])

    def restore(self, stored: tuple[bytes, bytes] | None) -> None:
        """Without a snapshot of this version, `start` builds a new state from the stored points."""
        self._started, self._seen, self._state = False, 0, None
        if stored is None:
            return
        with suppress(snapshot.UnusableSnapshot):
            version, *progress = snapshot.decode(*stored, snapshot.loaded_named_tuples())
            if version == parsimo.__version__:
                self._started, self._seen, self._state = progress

    def propose(self, idle: int, call: Callable[..., Any]) -> Ints:
        """Add new designs to the record. There are none only if none can be found."""
        rng = self._generator()
        with _one_blas_thread():
            for _ in range(_ATTEMPTS if self.run.n_var else 0):
                try:
                    proposal = call(self._next_proposal, idle, rng)
                except np.linalg.LinAlgError as error:
                    logger.warning("The model failed (%s), so this design is drawn at random.", error)
                    break
                if proposal is None:
                    break
                if len(proposal.X) and len(ids := self.run.accept(proposal, self.run.budget)):
                    return ids
        return self._sample(idle, rng)

    def final_population(self) -> Ints | None:
        """It leaves the state alone, so that a raised budget goes on from the last proposal."""
        rng = self._generator()
        if not self.run.n_var or not self._can_search():
            return None
        with _one_blas_thread():
            try:
                points = self.algorithm.final_population(self._current_state(rng), self.run)
            except np.linalg.LinAlgError:
                return None
        return None if points is None else points.id

    def _generator(self) -> Generator:
        return np.random.default_rng([self._record.settings["seed"], len(self._record.X)])

    def _can_search(self) -> bool:
        return self._started or len(self.run.arrived(0)) >= self.algorithm.points_to_start(self.run)

    def _current_state(self, rng: Generator) -> Any:
        if not self._started:
            return self.algorithm.start(self.run, rng)
        told = self.run.successes(self._seen)
        return self.algorithm.update(self._state, told, self.run, rng) if len(told) else self._state

    def _next_proposal(self, idle: int, rng: Generator) -> Proposal | None:
        if not self.run.spent and not self._started:
            initial = self.algorithm.initial(self.run, rng)
            if len(initial) and self.run.fresh(initial[:16]).any():
                return Proposal(initial)
        if not self._can_search():
            return None
        self._state, self._started, self._seen = self._current_state(rng), True, len(self._record.results)
        proposal = self.algorithm.propose(self._state, self.run, idle, rng)
        if proposal.state is not None:
            self._state = proposal.state
        return proposal

    def _sample(self, n: int, rng: Generator) -> Ints:
        """Uniform designs, searched for ever harder when rules or repeats leave few."""
        size, n_var = n, self.run.n_var
        while size == n or size * max(n_var, 8) <= _SAMPLED_NUMBERS:
            if len(ids := self.run.accept(Proposal(rng.random((size, n_var))), n)):
                return ids
            if (
                size >= 256
                and self.run.levels.all()
                and math.prod(self.run.levels.tolist()) <= _LISTABLE_DESIGNS
            ):
                ids = self.run.accept(Proposal(rng.permutation(self.run.grid())), n)
                break
            size *= 8
        if not len(ids) and not len(self._record.X):
            raise InputError(
                "No design within the bounds meets the rules in `require`. Loosen them, or widen the bounds."
            )
        return ids


@cache
def _blas_libraries() -> list[Any]:
    import scipy.linalg  # noqa: F401  SciPy brings a BLAS of its own, which must be loaded to be found

    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


@contextmanager
def _one_blas_thread() -> Iterator[None]:
    """Small models lose time to threads, and their rounding would depend on the number of cores."""
    threaded = [(library, n) for library in _blas_libraries() if (n := library.get_num_threads()) > 1]
    try:
        for library, _ in threaded:
            library.set_num_threads(1)
        yield
    finally:
        for library, n in threaded:
            library.set_num_threads(n)
