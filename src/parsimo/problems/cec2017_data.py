"""The shifts and rotations of the CEC 2017 problems: the organisers' own, or generated from a seed."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from parsimo.core.arrays import Floats
from parsimo.core.errors import InputError, listed

FOLDER_VARIABLE = "PARSIMO_CEC2017_DATA"
URL = (
    "https://raw.githubusercontent.com/P-N-Suganthan/CEC2017/"
    "a8426383a5afd171ca0474d02c9eb030518e0344/CEC2017%20Matlab-Sept-2024.zip"
)
SHA256 = "5188e0c57a221bec82c7326b0e22cf1524c997e59d5291a04ff309c9f609d8dd"
ARCHIVE_FOLDER = "CEC2017 Matlab-Sept-2024/CEC2017 Pure Matlab"
OFFICIAL_SIZES = (10, 30, 50, 100)
#: The largest singular value of each generated matrix; the official ones have these at D = 30.
STRETCH = {"M": 3, "M1": 3, "M2": 5}
GENERATED = "use a generated instance, which needs no files: instance=1"


class Instance(NamedTuple):
    shift: Floats
    matrices: list[Floats]


def generated(number: int, n_var: int, bound: float, matrices: Sequence[str], seed: int) -> Instance:
    rng = np.random.default_rng([seed, number])

    def orthogonal() -> Floats:
        Q, R = np.linalg.qr(rng.standard_normal((n_var, n_var)))
        return np.asarray(Q * np.sign(R.diagonal()))

    return Instance(
        rng.uniform(-bound / 2, bound / 2, n_var),
        [orthogonal() * np.linspace(1, STRETCH[name], n_var) @ orthogonal() for name in matrices],
    )


def official(number: int, n_var: int, matrices: Sequence[str]) -> Instance:
    from scipy.io import loadmat
    from scipy.io.matlab import MatReadError

    if n_var not in OFFICIAL_SIZES:
        raise InputError(
            f"The official CEC 2017 problems have {listed(OFFICIAL_SIZES)} variables, not {n_var}. "
            f"Choose one of those, or {GENERATED}."
        )
    file = f"Function{number}.mat" if number <= 11 else "ShiftAndRotation.mat"
    folder = os.environ.get(FOLDER_VARIABLE)
    path = Path(folder).expanduser() / file if folder else _downloaded(file)
    try:
        stored = loadmat(str(path))
        return Instance(stored["o"][0, :n_var], [stored[f"{name}_{n_var}"] for name in matrices])
    except (OSError, ValueError, LookupError, MatReadError) as error:
        raise InputError(f"Cannot read the CEC 2017 data in {path}: {error}.\n{_remedy()}") from None


def _downloaded(file: str) -> Path:
    import pooch

    try:
        paths = pooch.retrieve(
            URL,
            f"sha256:{SHA256}",
            fname="cec2017.zip",
            path=pooch.os_cache("parsimo"),
            processor=pooch.Unzip(members=[f"{ARCHIVE_FOLDER}/{file}"]),
        )
    except (OSError, ValueError) as error:  # no connection, or another checksum
        raise InputError(f"Cannot download the official CEC 2017 data: {error}\n{_remedy()}") from None
    return Path(paths[0])


def _remedy() -> str:
    return f'Unpack {URL} and set {FOLDER_VARIABLE} to its folder "{ARCHIVE_FOLDER}", or {GENERATED}.'
