"""What k agents hold between rounds, and what a round gives them."""

from dataclasses import dataclass
from typing import TypeAlias

from hushnet.agents.parts.oracle import Oracle
from hushnet.protocol.arrays import Array, Arrays
from hushnet.protocol.model.copies import NeighbourValues

# Named arrays with a leading agent axis. They include the fields of `Decisions`. A round makes new
# arrays and never writes into the old ones.
State: TypeAlias = Arrays


@dataclass(slots=True)
class StepInputs:
    t: int
    oracle: Oracle
    neighbours: NeighbourValues
    # u_t, uniform on the unit sphere.
    direction: Array
    # Which agents are running, or None if all are. Results for stopped agents are discarded.
    active: Array | None
