"""Dispatch scenarios for tests."""

import numpy as np

import hushnet

# The IEEE 14-bus system, and its optimum for 259 MW.
IEEE_14 = np.array([[0.0430292599, 20, 0, 332.4], [0.25, 20, 0, 140], *[[0.01, 40, 0, 100]] * 3])
OUTPUTS, PRICE, COST = np.array([220.9677, 38.0323, 0, 0, 0]), 39.01615, 7642.5918


def dispatch(folder, generators=IEEE_14, demand=259, changes=None):
    path = folder / "generators.csv"
    header = "quadratic,linear,minimum,maximum"
    np.savetxt(path, generators, delimiter=",", header=header, comments="")
    settings = {"problem": {"kind": "dispatch", "path": str(path), "demand": demand}}
    return hushnet.Scenario(**settings).with_settings(changes or {})


def cost(generators, outputs):
    return ((generators[:, 0] * outputs + generators[:, 1]) * outputs).sum(axis=-1)
