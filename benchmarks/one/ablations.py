"""`auto` with one part taken out."""

from unittest.mock import patch

import numpy as np

from parsimo.algorithms.auto import descent, state, turns
from parsimo.models import gaussian_process, quadratics


def without(part):
    """A context in which `auto` lacks the part: a move in lower case, or one of the names below."""
    if part.upper() in state.Move.__members__:
        available, others = turns.available, np.arange(len(state.Move)) != state.Move[part.upper()]

        def remaining(*arguments):
            moves = available(*arguments) & others
            return moves if moves.any() else np.arange(len(moves)) == state.Move.REFINE

        return patch.object(turns, "available", remaining)
    return {
        "processes": patch.object(state, "SCARCE", -1),
        "transforms": patch.object(gaussian_process, "WARP_COST", np.inf),
        "wide": patch.object(descent, "FIRST_WIDTH", 0.0),
        "curvature": patch.object(quadratics.Quadratics, "with_secant", lambda model, *_: model),
        "failures": patch.object(gaussian_process, "latent_fit", lambda *_: None),
    }[part]
