"""A quick use of the libraries that parsimo rests on. Only `make versions` runs it, on their oldest and newest."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from numpy.testing import assert_array_equal
from support import Bowl, line, minimize

import parsimo as ps


@pytest.mark.parametrize(("algorithm", "n_obj"), [("auto", 1), ("auto", 2), ("sapo", 1), ("nsga2", 2)])
def test_a_search_is_stored_and_shown(algorithm, n_obj):
    result = minimize(Bowl(n_obj).problem(), 30, algorithm, study="run.db")
    assert_array_equal(ps.load("run.db").history.F, result.history.F)
    assert len(result.to_frame()) == 30
    result.report("report.html")
    assert "plotly" in Path("report.html").read_text("utf-8")


def test_rvea_wg_runs_in_the_64_bit_mode_of_jax():
    program = (
        "import parsimo as ps, parsimo.algorithms\n"
        "problem = ps.get_problem('dtlz2', n_var=5)\n"
        "method = ps.algorithms.get_algorithm('rvea-wg', population=10)\n"
        "print(len(ps.minimize(problem, 40, method, study=None, progress=False).history))"
    )
    environment = os.environ | {"JAX_ENABLE_X64": "1"}
    assert subprocess.check_output([sys.executable, "-c", program], env=environment, text=True) == "40\n"


def test_a_bench_claims_its_runs(cli):
    assert cli("bench", "--problems", "bnh", "--algorithms", "random", "--budget", 20, "--runs", 2).code == 0


def test_units_are_converted():
    command = ps.Command(["echo", "y = 1500 mW"], outputs={"y": {"unit": "W"}})
    assert minimize(line(command), 1).best["y"] == 1.5
