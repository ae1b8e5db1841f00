"""A finite-element model of one side of a Warren truss footbridge, in plain Python.

It reads a design from inputs.json and prints its outputs, as any simulator might.
"""

import json
import math
from pathlib import Path

SPAN = 24.0  # m
DECK_LOAD = 9e3  # N per m of span: half of the deck and a crowd
JOINT_MASS, JOINT_COST = 6.0, 40.0  # kg, euros
# Young's modulus (Pa), density (kg/m^3), allowed stress (Pa), price (euros/kg)
MATERIALS = {"steel": (210e9, 7850, 235e6, 2.0), "aluminium": (70e9, 2700, 160e6, 6.5)}


def build(panels, height):
    """Even joints carry the deck and odd ones the top chord. Numbered so, the stiffness is a narrow band."""
    joints = [(i * SPAN / (2 * panels), height * (i % 2)) for i in range(2 * panels + 1)]
    bars = [(i, i + 1, "web") for i in range(2 * panels)]
    bars += [(i, i + 2, "top" if i % 2 else "bottom") for i in range(2 * panels - 1)]
    return joints, bars


def solve_banded(matrix, right, band=6):
    n = len(right)
    for pivot in range(n):
        for row in range(pivot + 1, min(pivot + band, n)):
            factor = matrix[row][pivot] / matrix[pivot][pivot]
            for column in range(pivot, min(pivot + band, n)):
                matrix[row][column] -= factor * matrix[pivot][column]
            right[row] -= factor * right[pivot]
    solution = [0.0] * n
    for row in reversed(range(n)):
        known = sum(matrix[row][column] * solution[column] for column in range(row + 1, min(row + band, n)))
        solution[row] = (right[row] - known) / matrix[row][row]
    return solution


def analyse(design):
    modulus, density, allowed_stress, price = MATERIALS[design["material"]]
    joints, bars = build(design["panels"], design["height"])
    n = 2 * len(joints)
    stiffness, load = [[0.0] * n for _ in range(n)], [0.0] * n
    for joint in range(0, len(joints), 2):
        load[2 * joint + 1] -= DECK_LOAD * SPAN / design["panels"]

    members, mass = [], JOINT_MASS * len(joints)
    for start, end, group in bars:
        outer = design[group] / 1000  # a round tube whose wall is a twentieth of its diameter
        area, inertia = math.pi / 4 * outer**2 * (1 - 0.9**2), math.pi / 64 * outer**4 * (1 - 0.9**4)
        length = math.dist(joints[start], joints[end])
        cos, sin = ((b - a) / length for a, b in zip(joints[start], joints[end], strict=True))
        stretch = {2 * start: -cos, 2 * start + 1: -sin, 2 * end: cos, 2 * end + 1: sin}
        for row, a in stretch.items():
            for column, b in stretch.items():
                stiffness[row][column] += modulus * area / length * a * b
        mass += density * area * length
        for joint in (start, end):
            load[2 * joint + 1] -= 9.81 * density * area * length / 2
        members.append((stretch, length, math.pi**2 * modulus * inertia / (area * length**2)))

    for held in (0, 1, n - 1):  # a pin on the left, a roller on the right
        stiffness[held], load[held] = [float(column == held) for column in range(n)], 0.0
    shift = solve_banded(stiffness, load)

    stresses = [
        (modulus / length * sum(weight * shift[dof] for dof, weight in stretch.items()), euler)
        for stretch, length, euler in members
    ]
    return {
        "mass": mass,
        "cost": price * mass + JOINT_COST * len(joints),
        "deflection": 1000 * max(map(abs, shift[1::2])),
        "stress_ratio": max(abs(stress) for stress, _ in stresses) / allowed_stress,
        "buckling_safety": min(euler / -stress for stress, euler in stresses if stress < 0),
    }


if __name__ == "__main__":
    for name, value in analyse(json.loads(Path("inputs.json").read_text())).items():
        print(f"{name} = {value:.7g}")
