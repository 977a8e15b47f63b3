"""Estimates of the disk and the memory that a run takes.

The constant factors count the arrays that exist at the same time. They were fitted to real runs on
Linux.
"""

import math
from collections import Counter
from typing import NamedTuple

from hushnet.coordinator.delivery import CatchUp
from hushnet.coordinator.resolved import ResolvedScenario
from hushnet.protocol.config.faults import Delay
from hushnet.protocol.config.sending import BudgetTrigger, ClockTrigger, NeverTrigger
from hushnet.protocol.model.link_table import LinkTable

# A round's row of metrics, and what an agent stores in a round besides x and q.
_METRICS_BYTES = 120
_TRAFFIC_BYTES = 26

# For each number of each message, with `per_neighbour`.
_PER_NEIGHBOUR_BYTES = 120

_PROCESS_BYTES = 9_500_000
_CONNECTION_BYTES = 60_000
# ZeroMQ's queues grow by this much for each of a connection's first messages.
_QUEUED_BYTES, _QUEUED_MESSAGES = 120, 512


class Use(NamedTuple):
    """One use of memory, and what a user can change to make it smaller."""

    what: str
    advice: str


_AGENTS = Use("the agents' functions and state", "Lower agents, or the problem's size")
_FEEDBACK = Use("delayed feedback", "Lower algorithm.delay, agents or the dimension")
_PER_NEIGHBOUR = Use("a message for each neighbour", "Choose a fixed graph with smaller degrees")
_LINKS = Use("the graph's links", "Choose a sparser graph, or fewer agents")
_DELAYED = Use(
    "the messages that a fault delays", "Lower that fault's rounds, or the links that it affects"
)
_OLD_COPIES = Use(
    "the last copy that each agent heard from each neighbour that it has ever had",
    "Lower rounds or agents, raise graph.epoch, or choose a fixed graph",
)
PROCESSES = Use(
    "the processes and their connections",
    "Use fewer processes with --agents-per-process, or use `hushnet simulate`",
)


def disk_per_round(resolved: ResolvedScenario, *, decisions: bool) -> int:
    adversary, spec = resolved.adversary, resolved.adversary.spec
    numbers = spec.dimension + spec.constraints
    if not adversary.knows_functions:
        numbers += 2 * (1 + spec.constraints)
    by_agent = adversary.agents * (8 * numbers + _TRAFFIC_BYTES)
    return _METRICS_BYTES + 8 * len(adversary.measures) + by_agent * decisions


def world_memory(resolved: ResolvedScenario, *, old_copies: bool) -> Counter[Use]:
    """The peak bytes of the coordinator's side."""
    adversary, topology, spec = resolved.adversary, resolved.topology, resolved.adversary.spec
    block = min(resolved.block_length, resolved.scenario.rounds)
    decisions = adversary.agents * (spec.dimension + spec.constraints)
    graphs = math.ceil(block / resolved.scenario.graph.epoch) * topology.changing
    uses = {
        _AGENTS: block * (20 * adversary.numbers_per_round + 24 * decisions),
        _LINKS: topology.links_per_round * (20 + 100 * topology.changing + 80 * graphs),
        _DELAYED: _delayed_messages(resolved),
        _OLD_COPIES: _old_copies(resolved, 1) * old_copies,
    }
    if resolved.scenario.network.delivery == "catch-up":
        uses[_LINKS] += 8 * CatchUp.words_for(topology)
    return Counter({use: int(size) for use, size in uses.items()})


def agents_memory(resolved: ResolvedScenario) -> Counter[Use]:
    """The peak bytes of all agents' steps."""
    n, spec = resolved.scenario.agents, resolved.adversary.spec
    p, m = spec.dimension, spec.constraints
    loss_delay, constraint_delay = resolved.scenario.algorithm.delays()
    return Counter(
        {
            # Most of this is the directions, which are drawn for 16 rounds at a time.
            _AGENTS: n * p * (640 + 8 * m),
            _PER_NEIGHBOUR: _PER_NEIGHBOUR_BYTES
            * n
            * (resolved.messages_per_publication - 1)
            * (p + 1),
            # A step makes a new queue while the old one still exists.
            _FEEDBACK: 16 * n * (loss_delay * p + constraint_delay * m * (p + 1)),
        }
    )


def reports_memory(resolved: ResolvedScenario) -> Counter[Use]:
    """The peak bytes of the reports that a coordinator receives, unpacks and keeps."""
    return Counter({_FEEDBACK: 2 * agents_memory(resolved)[_FEEDBACK]})


def processes_memory(resolved: ResolvedScenario, processes: int, connections: int) -> Counter[Use]:
    """The extra peak bytes when the agents run in separate processes."""
    sent = resolved.topology.links_per_round * resolved.scenario.rounds * _sending_share(resolved)
    queued = _QUEUED_BYTES * min(sent, _QUEUED_MESSAGES * connections)
    uses = {
        PROCESSES: processes * _PROCESS_BYTES + connections * _CONNECTION_BYTES + queued,
        # Each process also copies its queue of delayed feedback into a report.
        _FEEDBACK: agents_memory(resolved)[_FEEDBACK],
        _DELAYED: _delayed_messages(resolved),
        _OLD_COPIES: _old_copies(resolved, processes),
    }
    return Counter({use: int(size) for use, size in uses.items()})


def _sending_share(resolved: ResolvedScenario) -> float:
    """The share of the rounds in which an agent triggers. For a threshold it is a guess."""
    scenario = resolved.scenario
    match scenario.algorithm.trigger_for(scenario.trigger):
        case NeverTrigger():
            return 0.0
        case BudgetTrigger(share=share) | ClockTrigger(share=share):
            return share or 0.01
    return 0.5


def _pool_bytes(resolved: ResolvedScenario, publications: float) -> float:
    """The bytes of stored publications, with spare rows and the indices used to drop old rows."""
    width = resolved.messages_per_publication * (resolved.adversary.spec.dimension + 2)
    return publications * (10 * width + 17)


def _delayed_messages(resolved: ResolvedScenario) -> float:
    """The largest backlog of any one delay fault."""
    scenario, links = resolved.scenario, resolved.topology.links_per_round
    n, most = scenario.agents, 0.0
    for fault in scenario.faults:
        if isinstance(fault, Delay):
            end = min(fault.stop or math.inf, scenario.rounds + 1)
            named = len(fault.links or ()) + len(fault.agents or ()) * links / n
            affected = min(2 * named or links, links)
            in_a_round = 16 * affected + _pool_bytes(resolved, min(n, affected))
            most = max(most, min(fault.rounds, end - fault.start) * in_a_round)
    return most * _sending_share(resolved)


def _old_copies(resolved: ResolvedScenario, processes: int) -> float:
    """The bytes of all copies at the last round, if each epoch's links are drawn independently."""
    scenario, topology = resolved.scenario, resolved.topology
    n, links, epoch = scenario.agents, topology.links_per_round, scenario.graph.epoch
    publishing = 1 - (1 - _sending_share(resolved)) ** epoch
    if not (topology.changing and links and publishing):
        return 0.0
    keys, epochs = topology.possible_links(), scenario.rounds / epoch
    possible = n * n if keys is None else len(keys)
    # The messages that replace a copy in an epoch, and the receivers of one publication.
    messages = links if scenario.network.delivery == "catch-up" else links * publishing
    receivers = messages / (n * publishing)
    pairs = -possible * math.expm1(-messages / possible * epochs)
    # A publication is kept until all of its receivers have received a newer one.
    lifetime = (math.log1p(receivers) + 0.5) * possible / messages
    publications = n * publishing * min(epochs, lifetime)
    held = min(publications * processes, pairs)
    return _pool_bytes(resolved, held) + LinkTable.size_for(n * n, pairs)
