"""Algorithm 1 with τ0 = 0 on hand-tuned mpi4py, one rank for each agent. Start it with mpirun.

The tuning: raw buffers with no pickling, a persistent request for each peer, one wait in a round,
and no barrier between rounds.
"""

import numpy as np
from mpi4py import MPI

from benchmarks.peers import rank
from benchmarks.peers.example import DIMENSION, Array
from benchmarks.peers.options import rank_options


class Exchange:
    def __init__(self, world: MPI.Intracomm) -> None:
        self.agents: int = world.size
        self.outbox = np.empty(DIMENSION)
        self.inbox = np.empty((world.size, DIMENSION))
        # MPI keeps the order between two ranks, so a message needs no round number.
        self.receives = [world.Recv_init(self.inbox[j], j) for j in range(world.size)]
        self.sends = [world.Send_init(self.outbox, j) for j in range(world.size)]

    def mix(self, x: Array, neighbours: list[int]) -> Array:
        self.outbox[:] = x
        requests = [self.receives[j] for j in neighbours] + [self.sends[j] for j in neighbours]
        MPI.Prequest.Startall(requests)
        MPI.Prequest.Waitall(requests)
        heard: Array = self.inbox.take(neighbours, axis=0).sum(axis=0)
        return (1 - len(neighbours) / self.agents) * x + heard / self.agents


if __name__ == "__main__":
    rank.run(Exchange(MPI.COMM_WORLD).mix, **vars(rank_options(__doc__)))
