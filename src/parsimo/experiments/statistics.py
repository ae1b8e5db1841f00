"""The field's statistics. Every sample is in the form in which lower is better, with inf for a run that
found nothing feasible.
"""

from collections.abc import Sequence

import numpy as np
import scipy

from parsimo.core.arrays import Floats

SIGNIFICANCE = 0.05


def rank_sum(sample: Floats, baseline: Floats) -> tuple[float, bool]:
    """The two-sided p-value of Wilcoxon's rank-sum test, and whether `sample` ranks better.

    It is exact for small samples without ties, and otherwise corrected for ties and continuity.
    """
    if (sample == baseline[0]).all() and (baseline == baseline[0]).all():
        return 1.0, False
    test = scipy.stats.mannwhitneyu(sample, baseline)
    return float(test.pvalue), bool(test.statistic < len(sample) * len(baseline) / 2)


def holm(p_values: Sequence[float]) -> Floats:
    """Holm's step-down adjustment."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(np.sort(p_values) * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)


def verdict(p_value: float, better: bool) -> str:
    return "~" if p_value >= SIGNIFICANCE else "+" if better else "-"


def ranks(samples: Sequence[Floats]) -> Floats:
    """1 for the best: by the share of feasible runs, then by their mean. Ties share their places."""
    keys = [(np.isinf(s).mean(), s[np.isfinite(s)].mean() if np.isfinite(s).any() else 0.0) for s in samples]
    return scipy.stats.rankdata(np.array([sorted(keys).index(key) for key in keys]))


def quartiles(values: Floats) -> Floats:
    """Along the first axis. A quartile that an infeasible run would enter is inf."""
    shares, largest = [0.25, 0.5, 0.75], values.max(where=np.isfinite(values), initial=0)
    entered = np.isinf(np.quantile(values, shares, axis=0, method="higher"))
    return np.where(entered, np.inf, np.quantile(np.minimum(values, largest), shares, axis=0))
