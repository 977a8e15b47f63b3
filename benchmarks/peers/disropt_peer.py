"""Algorithm 1 with τ0 = 0 on DISROPT, one rank for each agent. Start it with mpirun.

DISROPT's `Agent` holds the changing graph and its `Consensus` does (8). The queries and the update
are plain NumPy, which spares it from building symbolic functions in every round.
"""

import numpy as np
from disropt.agents import Agent
from disropt.algorithms import Consensus

from benchmarks.peers import rank
from benchmarks.peers.example import DIMENSION, Array
from benchmarks.peers.options import rank_options


class ChangingConsensus(Consensus):  # type: ignore[misc]
    x: Array

    def mix(self, x: Array, neighbours: list[int]) -> Array:
        self.agent.set_neighbors(neighbours, neighbours)
        self.agent.set_weights(dict.fromkeys(neighbours, 1 / self.agent.communicator.size))
        self.x = x
        self.iterate_run()
        return self.x


if __name__ == "__main__":
    consensus = ChangingConsensus(Agent(in_neighbors=[], out_neighbors=[]), np.zeros(DIMENSION))
    rank.run(consensus.mix, **vars(rank_options(__doc__)))
