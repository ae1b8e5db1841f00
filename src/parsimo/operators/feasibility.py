"""Deb's feasibility rule: feasible points first, by objective; then the others, by total violation."""

import numpy as np

from parsimo.core.arrays import Floats, Ints
from parsimo.core.points import Points, total_violation


def feasibility_order(f: Floats, G: Floats) -> Ints:
    """Rows from best to worst. Equal violations go by f, and full ties keep their order.

    `f` is (..., points) and G is (..., points, constraints); leading axes are ordered apart.
    """
    return np.lexsort((f, total_violation(G)))


def fittest(points: Points, n: int) -> Points:
    """The best `n` points by their first objective, best first."""
    return points[np.lexsort((points.F[:, 0], points.violation))[:n]]


def fold_equalities(G: Floats, n_eq: int) -> Floats:
    """G with the two columns of each equality joined into one, |h| - tolerance."""
    if not n_eq:
        return G
    return np.hstack([G[:, : -2 * n_eq], np.maximum(G[:, -2 * n_eq : -n_eq], G[:, -n_eq:])])
