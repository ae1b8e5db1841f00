"""Random problems with the traits that defeat a local search. Each has a known optimum of 0 in the unit cube.

Instances below 100 are for reports. Tuning uses the others.
"""

import numpy as np
from scipy.stats import ortho_group

import parsimo as ps

#: The values of a whole variable.
LEVELS = 12


def stretched(n_var, most, rng):
    """A random rotation, with axes whose lengths differ by up to `most`."""
    return most ** rng.uniform(-0.5, 0.5, (n_var, 1)) * ortho_group.rvs(n_var, random_state=rng)


def wells(best, rng):
    """Smooth valleys, of which one is the deepest."""
    n_var = len(best)
    bottoms = np.vstack([best, rng.uniform(0.05, 0.95, (5, n_var))])
    floors = np.append(0, rng.uniform(0.05, 0.5, 5))
    shapes = np.array([stretched(n_var, 3, rng) for _ in bottoms]) * 4 / np.sqrt(n_var)
    return lambda x: [
        np.min(floors + np.log1p(np.sum((shapes @ (x - bottoms)[..., None]) ** 2, axis=(1, 2))))
    ]


def ripples(best, rng):
    """A bowl under ripples that do not follow the axes."""
    shape = stretched(len(best), 2, rng) * 4

    def outputs(x):
        z = shape @ (x - best)
        return [np.mean(z**2 + 0.3 * (1 - np.cos(2 * np.pi * z)))]

    return outputs


def kinks(best, rng):
    """The worst of several errors."""
    shape = rng.normal(size=(2 * len(best), len(best)))
    return lambda x: [np.max(abs(shape @ (x - best)))]


def envelope(best, rng):
    """A cost, against a limit on the worst of several curved loads. Half as many as there are variables bind."""
    n_var = len(best)
    slopes, bends = rng.normal(size=(2, 2 * n_var, n_var)) / np.sqrt(n_var)
    slack = np.where(np.arange(2 * n_var) <= n_var // 2, 0, rng.uniform(0.05, 0.5, 2 * n_var))
    cost = -rng.uniform(0.5, 1.5, 2 * n_var) * (slack == 0) @ slopes

    def outputs(x):
        step = x - best
        return [cost @ step + step @ step, np.max(slopes @ step + (bends @ step) ** 2 - slack)]

    return outputs


def terraces(best, rng):
    """A bowl that is flat nearly everywhere, as when a simulator rounds its inputs to a mesh."""
    shape = stretched(len(best), 3, rng)
    return lambda x: [np.sum(np.round(20 * shape @ (x - best)) ** 2) / 20]


def islands(best, rng):
    """A bowl whose limit holds only on scattered patches. Its best design is on the shore of one."""
    n_var = len(best)
    waves, outward = stretched(n_var, 1.5, rng) * 6 * np.pi, rng.normal(size=n_var)
    phases = 0.9 * outward / np.linalg.norm(outward)
    shore = np.sum(np.cos(phases))
    normal = waves.T @ np.sin(phases)
    bottom = best + 0.02 * normal / np.linalg.norm(normal)

    def outputs(x):
        distance = np.sum((x - bottom) ** 2) - 0.02**2
        return [10 * distance, shore - np.sum(np.cos(waves @ (x - best) + phases))]

    return outputs


def grit(best, rng):
    """A bowl against a limit, both with the rough error of a solver's tolerance."""
    n_var = len(best)
    shape, normal, scramble = stretched(n_var, 3, rng), rng.normal(size=n_var), rng.normal(size=(2, n_var))
    normal /= np.linalg.norm(normal)

    def outputs(x):
        f_error, g_error = 0.01 * (1 + np.sin(1e7 * scramble @ x))
        height = normal @ (x - best)
        return [5 * np.sum((shape @ (x - best)) ** 2) - height + f_error, height + g_error]

    return outputs


def catalogue(best, rng):
    """A cost against a limit. The first variable is one of five materials, and a third of the others are whole.

    Each material moves the best sizes, so that a better one looks worse until they have followed.
    """
    n_var, material = len(best), int(best[0] * 5)
    whole = slice(1, 1 + n_var // 3)
    best[whole] = (np.floor(best[whole] * LEVELS) + 0.5) / LEVELS
    others = np.arange(5) != material
    shifts, floors = rng.normal(0, 0.1, (5, n_var - 1)) * others[:, None], rng.uniform(0.05, 0.3, 5) * others
    shape, normal = stretched(n_var - 1, 5, rng), rng.normal(size=n_var - 1)

    def outputs(x):
        chosen = int(x[0] * 5)
        step = x[1:] - best[1:] - shifts[chosen]
        return [floors[chosen] + 3 * np.sum((shape @ step) ** 2) + np.expm1(-normal @ step), normal @ step]

    return outputs


FAMILIES = {f.__name__: f for f in (wells, ripples, kinks, envelope, terraces, islands, grit, catalogue)}


def generated(family, n_var, instance):
    rng = np.random.default_rng([instance, n_var])
    best = rng.uniform(0.1, 0.9, n_var)
    outputs = FAMILIES[family](best, rng)
    variables = [ps.Real(0, 1)] * n_var
    if family == "catalogue":
        variables[0] = ps.Choice([0.1, 0.3, 0.5, 0.7, 0.9])
        variables[1 : 1 + n_var // 3] = [ps.Integer(0, LEVELS - 1)] * (n_var // 3)
    whole = np.array([isinstance(variable, ps.Integer) for variable in variables])

    def simulate(**design):
        x = np.array(list(design.values()))
        return dict(zip("fg", outputs(np.where(whole, (x + 0.5) / LEVELS, x)), strict=False))

    limits = ["g <= 0"] * (len(outputs(best)) - 1)
    return ps.Problem(
        simulate, {f"x{i}": v for i, v in enumerate(variables)}, minimize="f", constraints=limits
    )
