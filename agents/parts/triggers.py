"""Triggers decide in which rounds an agent publishes."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from hushnet.agents.state import State, StepInputs
from hushnet.protocol.arrays import Array
from hushnet.protocol.config.sending import (
    BudgetTrigger,
    ClockTrigger,
    DynamicTrigger,
    NeverTrigger,
    TriggerSettings,
)
from hushnet.protocol.model.domains import lengths
from hushnet.protocol.wire.publication import message_size


@dataclass(slots=True)
class TriggerInputs:
    """What k agents would publish in round `now.t + 1`."""

    now: StepInputs
    value: Array
    # The algorithm's τ for that round.
    threshold: Array | float
    # How much each agent's value has changed. If it is None, a trigger uses ‖value − x̂‖.
    change: Array | None = None

    def changes(self, state: State) -> Array:
        return lengths(self.value - state["broadcast"]) if self.change is None else self.change


class BatchTrigger:
    publishes_first = True

    def start(self, agents: range, width: int) -> State:
        """`width` is how many numbers an agent that always sends would put in a message."""
        return {}

    def check(self, state: State, proposal: TriggerInputs) -> tuple[Array, State]:
        """Return which agents publish, and the trigger's next state."""
        raise NotImplementedError


class Threshold(BatchTrigger):
    """The paper's check: ‖x_{t+1} − x̂_t‖ ≥ τ_{t+1}."""

    def check(self, state: State, proposal: TriggerInputs) -> tuple[Array, State]:
        return proposal.changes(state) >= proposal.threshold, {}


@dataclass
class Clock(BatchTrigger):
    share: float

    def start(self, agents: range, width: int) -> State:
        # Offsets by the golden ratio make the agents publish in different rounds.
        return {"clock": (np.array(agents) * 0.6180339887498949) % 1.0}

    def check(self, state: State, proposal: TriggerInputs) -> tuple[Array, State]:
        clock = state["clock"] + self.share
        due = clock >= 1.0
        return due, {"clock": clock - due}


@dataclass
class Dynamic(BatchTrigger):
    """Adds the unused part of earlier thresholds, η, to this one. After Girard (2015)."""

    settings: DynamicTrigger

    def start(self, agents: range, width: int) -> State:
        return {"reserve": np.zeros(len(agents))}

    def check(self, state: State, proposal: TriggerInputs) -> tuple[Array, State]:
        error, tau, reserve = proposal.changes(state), proposal.threshold, state["reserve"]
        due = error >= tau + reserve / self.settings.theta
        # An infinite threshold marks a round in which the algorithm never sends.
        unused = np.where(np.isfinite(tau), tau - error * ~due, 0.0)
        return due, {"reserve": self.settings.memory * reserve + unused}


class Never(BatchTrigger):
    publishes_first = False

    def check(self, state: State, proposal: TriggerInputs) -> tuple[Array, State]:
        return np.zeros(len(proposal.value), bool), {}


class Budget(BatchTrigger):
    """Publishes when the change is large for this agent and the agent has enough credit.

    Credit is the unspent budget, counted in publications. The threshold is proportional to the
    agent's mean change divided by its credit. So it has the units of the change, and it falls while
    the budget is not being spent.
    """

    # With this much credit, a change of the mean size is published. Less credit needs more change.
    NORMAL_CREDIT = 2.25
    # The burst is extra credit that becomes available over the first few rounds. REPAYMENT is the
    # share of the budget that is then held back until the burst is paid for.
    BURST_ROUNDS = 3
    REPAYMENT = 0.2

    def __init__(self, settings: BudgetTrigger) -> None:
        self._settings = settings

    def start(self, agents: range, width: int) -> State:
        self._width = width
        zeros, ones = np.zeros(len(agents)), np.ones(len(agents))
        if self._settings.bytes is None:
            return {"mean_change": zeros, "spent": ones}
        return {"mean_change": zeros, "spent": zeros, "bytes_sent": zeros, "publications": ones}

    def check(self, state: State, proposal: TriggerInputs) -> tuple[Array, State]:
        settings, now = self._settings, proposal.now
        if settings.bytes is None:
            share = settings.share or _default_share(self._width, state["payload_size"])
            due, mean_change, spent = self._decide(state, proposal, share, state["spent"])
            return due, {"mean_change": mean_change, "spent": spent + due}

        # The number of receivers is not known when the agent triggers. So bytes are counted when
        # they are sent, and the next publication is assumed to cost the mean so far.
        size = message_size(state["payload_size"])
        round_bytes = size * now.neighbours.schedule.messages_sent()
        sent = state["bytes_sent"] + round_bytes
        cost = np.maximum(sent / state["publications"], size)
        due, mean_change, spent = self._decide(
            state, proposal, settings.bytes / cost, (state["spent"] + round_bytes) / cost
        )
        return due, {
            "mean_change": mean_change,
            "spent": spent * cost,
            "bytes_sent": sent,
            "publications": state["publications"] + due,
        }

    def _decide(
        self, state: State, proposal: TriggerInputs, share: Array | float, spent: Array
    ) -> tuple[Array, Array, Array]:
        """Return which agents publish, the mean change, and the new `spent`.

        Credit above the burst is lost, so it is added to `spent`.
        """
        t, burst, change = proposal.now.t, self._settings.burst, proposal.changes(state)
        mean_change = state["mean_change"]
        mean_change = mean_change + np.minimum(np.maximum(share, 1 / t), 1.0) * (
            change - mean_change
        )
        earned = share * (t + 1)
        advance = 1 + (burst - 1) * t / (t + self.BURST_ROUNDS)
        allowed = earned + np.maximum(advance - self.REPAYMENT * earned, 0.0)
        credit = np.minimum(allowed - spent, burst)
        due = (credit >= 1) & (change * credit >= self.NORMAL_CREDIT * mean_change) | (
            credit == burst
        )
        return due, mean_change, allowed - credit


def _default_share(width: int, payload_sizes: Array) -> Array | float:
    """The share of the rounds that costs just under 1/100 of always sending float64."""
    sizes = payload_sizes.tolist()
    # With most codecs all sizes are equal, and a plain number saves a dozen NumPy calls.
    if len(set(sizes)) == 1:
        return _affordable_share(width, sizes[0])
    return np.array([_affordable_share(width, size) for size in sizes])


@lru_cache(maxsize=1024)
def _affordable_share(width: int, payload_size: int) -> float:
    uncompressed, actual = message_size(np.array([8 * width, payload_size]))
    return float(0.0099 * uncompressed / actual)


def build_trigger(settings: TriggerSettings) -> BatchTrigger:
    match settings:
        case BudgetTrigger():
            return Budget(settings)
        case ClockTrigger():
            return Clock(settings.share)
        case DynamicTrigger():
            return Dynamic(settings)
        case NeverTrigger():
            return Never()
    return Threshold()
