"""What an algorithm is given, and what it must provide. Everything works on k agents at once."""

from dataclasses import dataclass
from typing import Protocol, TypeAlias

from agents.oracle import Oracle
from protocol.arrays import Array, Arrays
from protocol.copies import Inbox

# Named arrays with a leading agent axis. They include the fields of protocol.brief.Decisions.
# A step returns new arrays and never writes into the old ones.
State: TypeAlias = Arrays


@dataclass(slots=True)
class Round:
    t: int
    oracle: Oracle
    inbox: Inbox
    # u_t, uniform on the unit sphere.
    direction: Array
    # None if every agent is running. The others' results are thrown away.
    active: Array | None


class Algorithm(Protocol):
    def start(self, x: Array) -> State:
        """Round 1's state, given a point of X for each agent."""

    def step(self, state: State, now: Round) -> State:
        """Round t + 1's state."""
