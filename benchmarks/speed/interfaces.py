"""The cost of the interfaces: ask and tell on disk, start-up, and an external command. All in wall time."""

import statistics
import subprocess
import sys
import tempfile
import time
from itertools import count
from pathlib import Path

from measure import Timing, interleaved
from table import Row

import parsimo as ps


def rows():
    with tempfile.TemporaryDirectory() as name:
        folder, numbers = Path(name), count()

        def new_study():
            return folder / f"{next(numbers)}.db"

        yield from ask_and_tell(new_study)
        yield from start_up(new_study())
        yield external_command(new_study)


def ask_and_tell(new_study):
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    for n_var, trials in ((2, 100), (30, 40)):

        def ours(n_var=n_var, trials=trials):
            study = ps.Study(
                ps.Problem.from_function(None, [(-1, 2)] * n_var), trials, "random", study=new_study()
            )
            began = time.perf_counter()
            while asked := study.ask():
                study.tell(asked[0], asked[0].x @ asked[0].x)
            return (time.perf_counter() - began) / trials

        def peer(n_var=n_var, trials=trials):
            study = optuna.create_study(
                storage=f"sqlite:///{new_study()}", sampler=optuna.samplers.RandomSampler(0)
            )
            began = time.perf_counter()
            for _ in range(trials):
                trial = study.ask()
                study.tell(trial, sum(trial.suggest_float(f"x{i}", -1, 2) ** 2 for i in range(n_var)))
            return (time.perf_counter() - began) / trials

        runs = [(ours(), peer()) for _ in range(3)]
        case = [Timing(statistics.median(seconds)) for seconds in zip(*runs, strict=True)]
        yield Row(f"Ask and tell on disk, random, D = {n_var}", "Optuna on SQLite", [case], target=3)


def start_up(study):
    ps.minimize(ps.get_problem("dtlz2"), 1000, "random", study=study, progress=False)
    commands = {
        "`import optuna`": ["-c", "import optuna"],
        "`import parsimo`": ["-c", "import parsimo"],
        "`import parsimo; parsimo.minimize`": ["-c", "import parsimo; parsimo.minimize"],
        "`parsimo --help`": ["-m", "parsimo", "--help"],
        "`parsimo status`": ["-m", "parsimo", "status", study],
    }
    jobs = [
        lambda words=words: subprocess.run([sys.executable, *words], check=True, capture_output=True)
        for words in commands.values()
    ]
    peer, *ours = interleaved(*jobs, repeats=9, clock=time.perf_counter)
    for what, timing in zip(list(commands)[1:], ours, strict=True):
        yield Row(what, "`import optuna`", [(timing, peer)], target=1)


def external_command(new_study, budget=500):
    problem = ps.Problem(ps.Command(["echo", "y = {x}"]), {"x": ps.Real(0, 1)}, minimize="y")
    timings = interleaved(
        lambda: ps.minimize(problem, budget, "random", study=new_study(), progress=False),
        lambda: [subprocess.run(["echo", "y = 1"], capture_output=True) for _ in range(budget)],
        clock=time.perf_counter,
    )
    ours, bare = (timing.seconds / budget for timing in timings)
    more = f"{1000 * (ours - bare):.1f} ms more (target: under 5)"
    return Row(
        "An external command, stored on disk",
        "`subprocess.run`",
        [(Timing(ours), Timing(bare))],
        bare / (bare + 0.005),
        quality=more,
    )
