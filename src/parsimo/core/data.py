"""Measured values and constants, which formulas read by name."""

from collections.abc import Container, Mapping
from typing import Any

import numpy as np

from . import limits
from .arrays import Floats
from .errors import InputError


def checked_data(data: Mapping[str, Any] | None, variables: Container[str]) -> dict[str, Floats]:
    """Each as a number or a flat array of its own. A table of several dimensions is read row by row."""
    if data is None:
        return {}
    if not hasattr(data, "items"):
        raise InputError(f'Give the data as a dict, such as {{"measured": [1.2, 1.9]}}, not {data!r:.80}.')
    return {name: _checked(name, values, variables) for name, values in data.items()}


def _checked(name: object, values: Any, variables: Container[str]) -> Floats:
    if not isinstance(name, str) or name in variables:
        raise InputError(f"The data {name!r} need a name in text, and one that no variable has.")
    try:
        given = np.asarray(values)
    except ValueError:
        given = np.array(None)
    if given.dtype.kind not in "biuf" or not given.size:
        raise InputError(f'The data "{name}" are {values!r:.80}. Give a number or a list of numbers.')
    if given.size > limits.ELEMENTS:
        raise InputError(f'The data "{name}" have over {limits.ELEMENTS:,} elements. Thin them out.')
    array = given.astype(float).reshape(-1 if given.size > 1 else ())
    for place in np.flatnonzero(~np.isfinite(array) | np.ravel(np.ma.getmask(values))).tolist():
        raise InputError(f'The data "{name}" have no finite value at [{place}]. Fill it in, or leave it out.')
    return array
