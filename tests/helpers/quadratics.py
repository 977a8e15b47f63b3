"""Unlike quadratic losses, whose minimiser is known."""

import numpy as np

import hushnet

AGENTS, DIMENSION = 5, 4
_rng = np.random.default_rng(7)
CURVATURES = _rng.uniform(0.5, 3, (AGENTS, DIMENSION))
TARGETS = _rng.uniform(-1.5, 1.5, (AGENTS, DIMENSION))
MINIMISER = (CURVATURES * TARGETS).sum(axis=0) / CURVATURES.sum(axis=0)


class UnlikeQuadratics(hushnet.Problem, kind="five-quadratics"):
    vectorised = True
    dimension: int = DIMENSION

    def draw(self, now):
        return {"curvature": CURVATURES[now.agent], "target": TARGETS[now.agent]}

    def loss(self, x, data):
        return (data["curvature"] * (x - data["target"]) ** 2).sum(axis=-1) / 2

    def loss_gradient(self, x, data):
        return data["curvature"] * (x - data["target"])


def gradient(agent, x):
    return CURVATURES[agent] * (x - TARGETS[agent])


def scenario(kind, rounds, /, **keys):
    """A ring with one chord, so that the degrees differ. The feedback is the gradient."""
    links = [[0, 1], [1, 2], [2, 3], [3, 4], [4, 0], [0, 2]]
    graph = {"kind": "links", "names": list("abcde"), "links": links, "weights": "metropolis"}
    algorithm = {"kind": kind, "feedback": "gradient", **keys}
    problem = {"kind": "five-quadratics"}
    return hushnet.Scenario(rounds=rounds, graph=graph, problem=problem, algorithm=algorithm)
