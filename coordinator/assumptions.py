"""Finds which of its algorithm's assumptions a run breaks."""

import numpy as np

from hushnet.coordinator.graphs.graph import FixedTopology
from hushnet.coordinator.resolved import ResolvedScenario
from hushnet.protocol.config.sending import AutoCodec, AutoTrigger, Float64Codec, StochasticCodec
from hushnet.protocol.plugins.interface import Assumption


def unmet_conditions(resolved: ResolvedScenario, *, cut: bool, lost: bool) -> list[str]:
    """`cut` says that a link was removed, and `lost` that a message was lost or late."""
    scenario, topology = resolved.scenario, resolved.topology
    algorithm, trigger = scenario.algorithm, scenario.trigger
    codec = algorithm.codec_for(scenario.codec)
    exact = isinstance(codec, AutoCodec | Float64Codec)
    # A threshold is part of a method only if the method tunes it.
    own_trigger = isinstance(trigger, AutoTrigger) and (
        not algorithm.tau0 or "tau0" in algorithm.declared("ranges")
    )
    broken: dict[Assumption, tuple[bool, str]] = {
        "an undirected graph": (not _symmetric(resolved), "W is not symmetric"),
        "a fixed graph": (topology.changing or cut, "the links changed"),
        "reliable links": (lost, "messages were lost or late, or an agent was down"),
        "its own trigger": (not own_trigger, "the scenario has another rule for sending"),
        "exact messages": (not exact, f"the codec is {codec.kind}"),
        "an unbiased codec": (
            not (exact or isinstance(codec, StochasticCodec)),
            f"the codec is {codec.kind}",
        ),
        "exact gradients": (
            algorithm.feedback_models()[0] != "gradient" or algorithm.delay > 0,
            "it has delayed feedback"
            if algorithm.delay
            else f"it has {algorithm.feedback} feedback",
        ),
        "a single agent": (scenario.agents > 1, "each of several ran it alone"),
        "no constraints": (resolved.adversary.spec.constraints > 0, "a penalty stands in for them"),
    }
    return algorithm.unmet_conditions() + [
        f"{algorithm.kind} assumes {assumption}, but {reason}"
        for assumption, (is_broken, reason) in broken.items()
        if is_broken and assumption in algorithm.declared("assumptions")
    ]


def _symmetric(resolved: ResolvedScenario) -> bool:
    topology = resolved.topology
    if not isinstance(topology, FixedTopology):
        return not topology.directed
    graph = topology.graph
    reversed_keys = graph.links.senders * graph.agents + graph.receivers
    order = np.argsort(reversed_keys)
    return np.array_equal(reversed_keys[order], graph.links.keys) and np.allclose(
        graph.links.weights[order], graph.links.weights
    )
