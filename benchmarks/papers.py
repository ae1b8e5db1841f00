"""Reruns the two papers, and writes their tables to benchmarks/results. Run it again to resume."""

import argparse

from pages import write_block

import parsimo as ps

#: For each part: its page, and the grids that make it.
PARTS = {
    "sapo": (
        "sapo-paper.md",
        [
            {"grid": "sapo-paper", "algorithms": "sapo", "n_var": 30},
            {"grid": "sapo-paper", "algorithms": "sapo", "n_var": [50, 100], "runs": 5},
            {"grid": "sapo-paper", "n_var": 30, "runs": 5},
            {"grid": "sapo-paper", "n_var": [50, 100], "runs": 1},
        ],
    ),
    "sapo-ablation": (
        "sapo-paper.md",
        [
            {
                "grid": "sapo-ablation",
                "algorithms": ["sapo-vua", "sapo-vto", "sapo-rand", "sapo-best", "sapo"],
                "n_var": 30,
            },
            {"grid": "sapo-ablation", "algorithms": "sapo-vtc", "n_var": 30, "runs": 5},
        ],
    ),
    "rvea-wg": (
        "rvea-wg-paper.md",
        [
            {"grid": "rvea-wg-paper", "n_obj": [3, 6, 8, 10], "runs": 5},
            {"grid": "rvea-wg-paper", "n_obj": [5, 15], "runs": 1},
        ],
    ),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=PARTS)
    parser.add_argument("--folder", help="keeps the runs")
    parser.add_argument("--workers", type=int)
    parser.add_argument("--stored-only", action="store_true", help="run nothing; write what the folder has")
    options = vars(parser.parse_args())
    for part in options.pop("parts"):
        page, grids = PARTS[part]
        for grid in [] if options["stored_only"] else grids:
            ps.bench(**grid, **options)
        # One comparison of all that is stored, so that each method is tested against all of the baseline's runs.
        sizes = {"n_var": 30} if part == "sapo-ablation" else {}
        whole = ps.bench(grids[0]["grid"], folder=options["folder"], stored_only=True, **sizes)
        write_block(page, part, whole.table("markdown"))


if __name__ == "__main__":
    main()
