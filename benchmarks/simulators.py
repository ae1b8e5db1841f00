"""Long logs, and the examples on their real programs: python benchmarks/simulators.py logs|examples [SEEDS]"""

import json
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from pages import write_table

import parsimo as ps

PAGE = "simulators.md"
LAST = {"stress": {"take": "last"}}
LOGS = {
    "Other names on every line": (lambda i: f"iteration {i} residual = {1 / i:.6e}, step = 0.5", {}),
    'The name on every line, `take = "last"`': (lambda i: f"it {i}: stress = {1 / i:.6e}", LAST),
    'JSON on every line, `take = "last"`': (lambda i: json.dumps({"it": i, "stress": 1 / i}), LAST),
    "A table, and a `regex`": (lambda i: f"  {i}  1.5e-3  2.5e-3", {"stress": {"regex": r"^stress = (\S+)"}}),
}
#: The least known for each, where there is one.
EXAMPLES = {"beam": "", "cantilever": 247.90, "airfoil": "", "opamp": 0.26895, "amplifier": "", "diode": ""}
SEEDS = range(int(sys.argv[2]) if len(sys.argv) > 2 else 1)


def logs(folder):
    rows = [["Log", "20 MiB", "200 MiB"]]
    for name, (line, outputs) in LOGS.items():
        block = "".join(line(i) + "\n" for i in range(1, 10_000))
        rows.append([name])
        for size in (20 << 20, 200 << 20):
            (folder / "log").write_text(block * (size // len(block)) + "mass = 1\nstress = 250\n")
            command, began = ps.Command(["true"], output="log", outputs=outputs), time.process_time()
            assert command.outcome(folder, ["mass", "stress"]).Y.tolist() == [[1, 250]]
            rows[-1].append(f"{time.process_time() - began:.2f} s")
    write_table(PAGE, "logs", rows)


def best(file, seed, *options):
    study = file.with_name(f"{seed}.db")
    words = ["run", file, "--quiet", "--study", study, "--seed", seed, *options]
    subprocess.run([sys.executable, "-m", "parsimo", *map(str, words)], check=True, capture_output=True)
    result = ps.load(study)
    return f"{result.answer.F[0, 0]:.6g}" + " (a limit is broken)" * (not result.feasible)


def examples(folder):
    shutil.copytree(Path(__file__).parents[1] / "examples", folder, dirs_exist_ok=True)
    rows = [["Example", "Best known", *(f"Seed {seed}" for seed in SEEDS)]]
    for name, known in EXAMPLES.items():
        file = folder / name / f"{name}.toml"
        rows.append([f"`{name}`", known, *(best(file, seed) for seed in SEEDS)])
        if name == "cantilever":
            file.write_text(file.read_text().replace("abs(tip) <= 60", "abs(tip) <= 50"))
            tightened = [best(file, seed, "--budget", 240) for seed in SEEDS]
            rows.append(["The same study, 40 runs after its tip limit became 50", 296.72, *tightened])
        print(*rows[-2:], sep="\n", flush=True)
    write_table(PAGE, "examples", rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        {"logs": logs, "examples": examples}[sys.argv[1]](Path(name))
