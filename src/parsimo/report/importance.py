"""Which variables matter: how much worse a model predicts held-out designs once a variable is shuffled.

Errors are measured in ranks, so that a few wild outputs decide nothing. The model, its settings and the
variables that it gets are all chosen without the designs on which it is scored.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from threadpoolctl import threadpool_limits

from parsimo.core.arrays import Floats, Ints
from parsimo.core.space import Space
from parsimo.journal.record import Origin
from parsimo.models.gaussian_process import GaussianProcess, first_settings
from parsimo.operators.choosing import farthest_first
from parsimo.study.result import Result

from .findings import LimitFinding
from .standing import Limits

LEAST_DESIGNS = 15
#: Below this cross-validated R^2 a model backs no claim; from the second on, its fit is good.
USABLE_FIT, GOOD_FIT = 0.3, 0.7
FOLDS = 3
_MOST_OUTPUTS = 12
_MOST_SHOWN = 16
_MODEL_DESIGNS = 210
_MODEL_VARIABLES = 30
_MODEL_CHOICES = 8
_SCREENING_CELLS = 4_000_000
_STEPS = 12


class Influence(NamedTuple):
    output: str
    fit: float
    #: One for each of `Importance.variables`; None if the fit is too poor.
    shares: list[float] | None


class Importance(NamedTuple):
    #: The most important first.
    variables: list[str]
    influences: list[Influence]
    designs: int
    outputs_left_out: int


def importance(result: Result, limits: Limits, tightest: list[LimitFinding]) -> Importance | None:
    """For the objectives, then the tightest limits. None if there is too little to model."""
    evaluated, space = result.evaluated, result.definition.space
    rng = np.random.default_rng(0)
    usable = rng.permutation(np.flatnonzero(~evaluated.failed & (evaluated.origin != Origin.OUTSIDE)))
    if len(usable) < LEAST_DESIGNS or not space.axes:
        return None
    pool = evaluated.take(usable[: max(_SCREENING_CELLS // len(space), _MODEL_DESIGNS)])
    outputs = dict(zip((objective.text for objective in result.definition.objectives), pool.F.T, strict=True))
    measured = dict(zip(limits.all, limits.values(pool), strict=True))
    by_text = {limit.text: limit for limit in limits.all}
    for limit in (by_text[finding.text] for finding in tightest):
        name = limit.names[0] if limit.plain and len(limit.names) == 1 else limit.text
        outputs.setdefault(name, measured[limit])
    varying = [name for name, values in outputs.items() if values.min() < values.max()]
    if not varying:
        return None

    features, owners = _features(space, pool.X)
    with threadpool_limits(1):
        # A search crowds round its best designs, and predicting a near twin would flatter the fit.
        candidates = features[
            : min(10 * _MODEL_DESIGNS, _SCREENING_CELLS // (20 * len(space)) + _MODEL_DESIGNS), :500
        ]
        rows = farthest_first(candidates, min(_MODEL_DESIGNS, max(3 * len(pool) // 4, 60)), [0])
        scored = {
            name: _scored(features, owners, outputs[name], rows, rng) for name in varying[:_MOST_OUTPUTS]
        }
    trusted = {name: shares for name, (fit, shares) in scored.items() if fit >= USABLE_FIT}
    total = sum(trusted.values(), np.zeros(len(space.axes)))
    shown = [
        axis
        for axis in np.argsort(-total, kind="stable")[:_MOST_SHOWN]
        if total[axis] >= 0.005 or (trusted and len(total) <= _MOST_SHOWN)
    ]
    return Importance(
        [space.axes[axis] for axis in shown],
        [
            Influence(name, fit, shares[shown].tolist() if name in trusted else None)
            for name, (fit, shares) in scored.items()
        ],
        len(rows),
        len(varying) - len(scored),
    )


def _features(space: Space, X: Floats) -> tuple[Floats, Ints]:
    """The model's inputs, and the axis behind each. A choice has one for each of its commonest values."""
    U = space.to_unit(X)
    blocks, owners = [U[:, ~space.unordered]], [np.flatnonzero(~space.unordered)]
    for axis in np.flatnonzero(space.unordered):
        values, counts = np.unique(U[:, axis], return_counts=True)
        blocks.append(0.5 * (U[:, [axis]] == values[np.argsort(-counts)[:_MODEL_CHOICES]]))
        owners.append(np.full(blocks[-1].shape[1], axis))
    return np.hstack(blocks), np.concatenate(owners)


def _scored(features: Floats, owners: Ints, y: Floats, rows: Ints, rng: Generator) -> tuple[float, Floats]:
    """The cross-validated R^2 on `rows`, and each axis's share of the harm that shuffling does."""
    levels, counts = np.unique(y[rows], return_counts=True)
    middles = np.cumsum(counts) - counts / 2
    ranks = np.interp(y, levels, middles)
    error, harm = 0.0, np.zeros(owners.max() + 1)
    for fold in range(FOLDS):
        test, train = rows[fold::FOLDS], np.delete(rows, slice(fold, None, FOLDS))
        columns = _promising(features, ranks, test)
        seen, unseen = features[np.ix_(train, columns)], features[np.ix_(test, columns)]
        model = GaussianProcess(
            seen, y[train, None], first_settings(len(columns), 1), seen.mean(axis=0), [0], _STEPS
        )
        axes = np.unique(owners[columns])
        shuffled = (np.where(owners[columns] == axis, rng.permutation(unseen), unseen) for axis in axes)
        errors = np.array(
            [
                np.square(
                    np.interp(model.from_model(model.mean(U))[:, 0], levels, middles) - ranks[test]
                ).sum()
                for U in (unseen, *shuffled)
            ]
        )
        error += errors[0]
        harm[axes] += errors[1:] - errors[0]
    harm = harm.clip(min=0)
    spread = ranks[rows].var() * len(rows)
    return (1 - error / spread if spread else 0.0), harm / (harm.sum() or 1)


def _promising(features: Floats, ranks: Floats, held_out: Ints) -> Ints:
    """Of too many inputs, those along which the ranks slope or bend most."""
    if features.shape[1] <= _MODEL_VARIABLES:
        return np.arange(features.shape[1])
    centred = ranks - np.delete(ranks, held_out).mean()
    centred[held_out] = 0
    slopes = features - features.mean(axis=0)
    bends = slopes**2 - (slopes**2).mean(axis=0)
    explained = sum(
        (centred @ part) ** 2 / (np.vecdot(part, part, axis=0) + 1e-12) for part in (slopes, bends)
    )
    return np.argsort(-explained)[:_MODEL_VARIABLES]
