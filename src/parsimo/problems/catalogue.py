"""The names and summaries of the built-in problems, under the module that builds them."""

_CEC2017 = [
    "Schwefel 1.2; 1 inequality",
    "Schwefel 1.2; 1 rotated inequality",
    "Schwefel 1.2; 1 inequality, 1 equality",
    "Rastrigin; 2 inequalities",
    "Rosenbrock; 2 rotated inequalities",
    "Rastrigin; 6 equalities",
    "Sum of sines; 2 equalities",
    "Largest coordinate; 2 equalities",
    "Largest coordinate; 1 inequality, 1 equality",
    "Largest coordinate; 2 equalities that couple all variables",
    "Sum of coordinates; 1 inequality, 1 equality",
    "Rastrigin in a small ball; 2 inequalities",
    "Rosenbrock; 3 inequalities",
    "Ackley; 1 inequality, 1 equality",
    "Largest magnitude; 1 inequality, 1 equality",
    "Sum of magnitudes; 1 inequality, 1 equality",
    "Griewank; 1 inequality, 1 equality",
    "Stepped Rastrigin; 2 inequalities, 1 equality",
    "Roots and sines; 2 inequalities, no feasible point",
    "Expanded Schaffer; 2 inequalities",
]
_CEC2017 += [f"Rotated {summary}" for summary in _CEC2017[11:19]]

SUITES = {
    "cec2017": {f"cec2017-f{number}": summary for number, summary in enumerate(_CEC2017, 1)},
    "dtlz": {
        "dtlz1": "Linear front behind many local fronts",
        "dtlz2": "Spherical front",
        "dtlz3": "Spherical front behind many local fronts",
        "dtlz4": "Spherical front, unevenly reached",
        "dtlz5": "Front that is a curve",
        "dtlz6": "Front that is a curve, hard to approach",
        "dtlz7": "Disconnected front",
    },
    "lsmop": {
        "lsmop1": "Large scale, linear front; Sphere",
        "lsmop2": "Large scale, linear front; Griewank and Schwefel",
        "lsmop3": "Large scale, linear front; Rastrigin and Rosenbrock",
        "lsmop4": "Large scale, linear front; Ackley and Griewank",
        "lsmop5": "Large scale, spherical front; Sphere",
        "lsmop6": "Large scale, spherical front; Rosenbrock and Schwefel",
        "lsmop7": "Large scale, spherical front; Ackley and Rosenbrock",
        "lsmop8": "Large scale, spherical front; Griewank and Sphere",
        "lsmop9": "Large scale, disconnected front; Sphere and Ackley",
    },
}
