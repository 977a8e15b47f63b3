"""Algorithm 1 as a vectorised NumPy script, with triggers, both delivery rules, (1) and (2)."""

import json
import time

import numpy as np

from benchmarks.peers import example
from benchmarks.peers.example import CONSTRAINTS, DIMENSION
from benchmarks.peers.options import simulation_options


def simulate(agents: int, rounds: int, tau0: float, delivery: str, seed: int) -> dict[str, float]:
    started = time.perf_counter()
    rng = np.random.default_rng(seed)
    x = example.draw_starts(rng, agents)
    q = np.zeros((agents, CONSTRAINTS))
    broadcast = x.copy()
    triggered = np.ones(agents, dtype=bool)
    # [i, j] is about i's copy of j: its value, whether it exists, and whether it is j's latest.
    copies = np.zeros((agents, agents, DIMENSION))
    heard = np.zeros((agents, agents), dtype=bool)
    current = np.zeros((agents, agents), dtype=bool)
    everyone = np.arange(agents)
    terms, triggers, messages = [], 0, 0

    for t in range(1, rounds + 1):
        A, theta, B, b = functions = example.draw_functions(rng, agents)
        adjacent = example.draw_graph(rng, agents, t)
        u = example.draw_directions(rng, agents)
        terms.append(example.metrics(functions, x))

        # (8)
        if delivery == "catch-up":
            current &= ~triggered
            sent = adjacent & ~current
            current |= sent
            z = example.uniform_weights(adjacent) @ broadcast
        else:
            sent = adjacent & triggered
            heard |= sent
            links = np.flatnonzero(sent)
            copies.reshape(-1, DIMENSION)[links] = broadcast.take(links % agents, axis=0)
            copies[everyone, everyone] = broadcast
            z = (example.uniform_weights(adjacent & heard)[:, None] @ copies)[:, 0]
        triggers += int(np.count_nonzero(triggered))
        messages += int(np.count_nonzero(sent))

        # Both estimates are multiples of u, so only their slopes along it are formed.
        delta, step = example.exploration(t), example.step_size(t + 1)
        points = np.stack([x, x + delta * u], axis=2)
        residual = A @ points - theta[..., None]
        f = 0.5 * np.einsum("isk,isk->ik", residual, residual)
        g = np.maximum(B @ points - b[..., None], 0)
        f_slope = DIMENSION / delta * (f[:, 1] - f[:, 0])
        g_slope = DIMENSION / delta * (g[..., 1] - g[..., 0])

        # (9a) to (9c)
        omega = (f_slope + np.einsum("im,im->i", g_slope, q))[:, None] * u
        x_next = np.clip(z - step * omega, -example.bound(t + 1), example.bound(t + 1))
        moved = np.einsum("ip,ip->i", u, x_next - x)[:, None]
        q = np.maximum((1 - step * step) * q + step * (g[..., 0] + g_slope * moved), 0)
        x = x_next

        triggered = np.linalg.norm(x - broadcast, axis=1) >= tau0 / (t + 1)
        broadcast = np.where(triggered[:, None], x, broadcast)

    rate = rounds / (time.perf_counter() - started)
    counts = {"triggers": triggers, "messages": messages}
    return {"rounds_per_second": rate, **example.averages(terms), **counts}


if __name__ == "__main__":
    print(json.dumps(simulate(**vars(simulation_options(__doc__)))))
