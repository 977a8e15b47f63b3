"""Triggers: whether a new value is worth a message."""

from dataclasses import dataclass

import numpy as np

from agents.algorithm import Round, State
from protocol.arrays import Array
from protocol.domains import lengths
from protocol.settings.sending import ClockTrigger, NeverTrigger, TriggerSettings


@dataclass(slots=True)
class Proposal:
    """What k agents would publish in round `now.t + 1`."""

    now: Round
    value: Array
    # The algorithm's τ for that round.
    threshold: float


class Trigger:
    speaks_first = True

    def start(self, agents: range) -> State:
        return {}

    def check(self, state: State, proposal: Proposal) -> tuple[Array, State]:
        """Who publishes, and the trigger's own next state."""
        raise NotImplementedError


class Threshold(Trigger):
    """The paper's check: ‖x_{t+1} − x̂_t‖ ≥ τ_{t+1}."""

    def check(self, state: State, proposal: Proposal) -> tuple[Array, State]:
        return lengths(proposal.value - state["broadcast"]) >= proposal.threshold, {}


@dataclass
class Clock(Trigger):
    share: float

    def start(self, agents: range) -> State:
        # The golden ratio spreads the agents' turns, so that they do not all speak at once.
        return {"clock": (np.array(agents) * 0.6180339887498949) % 1.0}

    def check(self, state: State, proposal: Proposal) -> tuple[Array, State]:
        clock = state["clock"] + self.share
        due = clock >= 1.0
        return due, {"clock": clock - due}


class Never(Trigger):
    speaks_first = False

    def check(self, state: State, proposal: Proposal) -> tuple[Array, State]:
        return np.zeros(len(proposal.value), bool), {}


def build_trigger(settings: TriggerSettings) -> Trigger:
    match settings:
        case ClockTrigger():
            return Clock(settings.share)
        case NeverTrigger():
            return Never()
    return Threshold()
