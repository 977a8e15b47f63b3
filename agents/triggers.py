"""Triggers: whether a new value is worth a message."""

from dataclasses import dataclass

import numpy as np

from agents.algorithm import Round, State
from protocol.arrays import Array
from protocol.domains import lengths
from protocol.publication import message_size
from protocol.settings.sending import BudgetTrigger, ClockTrigger, NeverTrigger, TriggerSettings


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


@dataclass
class Budget(Trigger):
    settings: BudgetTrigger

    def start(self, agents: range) -> State:
        return {"credit": np.full(len(agents), -1.0), "threshold": np.zeros(len(agents))}

    def check(self, state: State, proposal: Proposal) -> tuple[Array, State]:
        settings, size = self.settings, message_size(state["payload_size"])
        share = (
            settings.share or 0.0098 * message_size(np.array(8 * proposal.value.shape[1])) / size
        )
        if settings.bytes:
            share = settings.bytes / size / np.maximum(np.diff(proposal.now.inbox.links.starts), 1)
        news = lengths(proposal.value - state["broadcast"])
        credit = np.minimum(state["credit"] + share, settings.burst)
        early = proposal.now.t < settings.burst
        due = early | ((credit >= 1) & (news * credit >= 2 * state["threshold"]))
        threshold = state["threshold"] + share * (news - state["threshold"])
        return due, {"credit": credit - due, "threshold": threshold}


class Never(Trigger):
    speaks_first = False

    def check(self, state: State, proposal: Proposal) -> tuple[Array, State]:
        return np.zeros(len(proposal.value), bool), {}


def build_trigger(settings: TriggerSettings) -> Trigger:
    match settings:
        case BudgetTrigger():
            return Budget(settings)
        case ClockTrigger():
            return Clock(settings.share)
        case NeverTrigger():
            return Never()
    return Threshold()
