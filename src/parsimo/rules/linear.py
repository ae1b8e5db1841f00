"""The coefficients of a formula that is linear in the variables."""

from typing import Any

import numpy as np
from scipy import sparse

from parsimo.core.formulas import Constant, Formula, Index, Name, Operation, Reduction
from parsimo.core.layout import Layout


class _NotLinear(Exception):
    pass


def linear_form(formula: Formula, layout: Layout) -> Any:
    """A sparse row for each element: its coefficients, and last its constant. None if it is not linear."""
    try:
        return _form(formula, layout)
    except _NotLinear:
        return None


def _form(formula: Formula, layout: Layout) -> Any:
    match formula:
        case Constant(value):
            return _one_a_row(np.atleast_1d(value), np.full(np.size(value), layout.width), layout)
        case Name(name):
            columns = np.arange(layout.slices[name].start, layout.slices[name].stop)
            return _one_a_row(np.ones(len(columns)), columns, layout)
        case Index(of, key):
            whole = _form(of, layout)
            return whole[np.atleast_1d(np.arange(whole.shape[0])[key])]
        case Reduction("sum" | "mean" as symbol, of):
            whole = _form(of, layout)
            count = whole.shape[0]
            return sparse.csr_array(np.full((1, count), 1 if symbol == "sum" else 1 / count)) @ whole
        case Operation("negative", (of,)):
            return -_form(of, layout)
        case Operation("+" | "-" as symbol, (left, right)):
            a, b = _form(left, layout), _form(right, layout)
            a, b = _spread(a, b.shape[0]), _spread(b, a.shape[0])
            return a + b if symbol == "+" else a - b
        case Operation("*", (Constant(factor), of) | (of, Constant(factor))):
            return _times(_form(of, layout), np.atleast_1d(factor))
        case Operation("/", (of, Constant(divisor))) if np.all(divisor):
            return _times(_form(of, layout), 1 / np.atleast_1d(divisor))
    raise _NotLinear


def _one_a_row(values: Any, columns: Any, layout: Layout) -> Any:
    if not np.isfinite(values).all():
        raise _NotLinear
    return sparse.csr_array((values, columns, np.arange(len(values) + 1)), (len(values), layout.width + 1))


def _spread(form: Any, rows: int) -> Any:
    return form[np.zeros(rows, int)] if form.shape[0] < rows else form


def _times(form: Any, factors: Any) -> Any:
    if not np.isfinite(factors).all():
        raise _NotLinear
    form = _spread(form, len(factors)).copy()
    form.data *= np.repeat(np.broadcast_to(factors, form.shape[0]), np.diff(form.indptr))
    return form
