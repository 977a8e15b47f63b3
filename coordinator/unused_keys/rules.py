"""The keys that the rest of a scenario leaves without effect.

A key is idle if the run has the same decisions, traffic and metrics without it. A limit that
this run happens not to reach, such as a cap above the traffic, still applies, and is not idle.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hushnet.coordinator.faults.injected import InjectedFault
from hushnet.coordinator.graphs.graph import FixedTopology, Topology
from hushnet.coordinator.unused_keys.plugin_reads import may_read
from hushnet.protocol.config.faults import Cap, Crash, Cut, Delay, Fault, Loss, Partition
from hushnet.protocol.config.files import FileGraph, SourceFile, TableProblem
from hushnet.protocol.config.graphs import GeometricGraph, PaperGraph, RandomGraph
from hushnet.protocol.config.problems import ProblemSettings
from hushnet.protocol.config.scenario import Scenario
from hushnet.protocol.config.sending import (
    AutoTrigger,
    ClockTrigger,
    DynamicTrigger,
    NeverTrigger,
    StochasticCodec,
    TriggerSettings,
)
from hushnet.protocol.plugins.base import plugin_classes
from hushnet.protocol.plugins.interface import NO_CONSTRAINTS, Algorithm, IdleKeys, Trigger
from hushnet.protocol.plugins.own_domain import has_projection
from hushnet.protocol.plugins.problem import Problem
from hushnet.protocol.problems import Regression


def idle_keys(
    scenario: Scenario, topology: Topology, constraints: int, *, simulated: bool
) -> dict[str, str]:
    """Each idle key and its reason, even if it is not set. `faults.0` means a whole fault."""
    rules = _Rules(scenario, topology, constraints)
    sections = rules.problem, rules.algorithm, rules.graph, rules.files, rules.sending, rules.faults
    reasons = [found for section in (*sections, rules.seed) for found in section()]
    if simulated:
        reasons.append(("network.deadline network.patience", "the simulator never waits"))
    idle: dict[str, str] = {}
    for keys, reason in reasons:
        for key in keys.split():
            idle.setdefault(key, reason)
    return idle


def describe_idle(key: str, reason: str, where: str = "here") -> str:
    return f"{key} has no effect {where}: {reason}."


def _within(section: str, keys: str) -> str:
    return " ".join(f"{section}.{key}" for key in keys.split())


@dataclass
class _Rules:
    scenario: Scenario
    topology: Topology
    constraints: int

    def problem(self) -> IdleKeys:
        problem, algorithm = self.scenario.problem, self.scenario.algorithm
        yield from _idle_set_keys(problem)
        if algorithm.feedback_models()[0] == "gradient" and not may_read(algorithm, "loss"):
            yield "problem.measurement_noise", "with gradient feedback, no loss value is measured"
        if isinstance(problem, Regression):
            if not problem.drift:
                yield "problem.period", "problem.drift is 0, so the target stands still"
            if not self.constraints:
                yield "problem.slack problem.constraint_scale", NO_CONSTRAINTS

    def graph(self) -> IdleKeys:
        scenario, graph = self.scenario, self.scenario.graph
        if scenario.agents == 1:
            keys = "epoch weights probability directed columns radius moving"
            yield _within("graph", keys), "one agent has no links"
        if not self._changing:
            yield "graph.epoch", "the graph does not change"
        if isinstance(graph, GeometricGraph) and graph.epoch >= scenario.rounds:
            yield "graph.moving", "the run ends within the first epoch"
        if isinstance(graph, RandomGraph) and graph.probability in (0, 1):
            yield "graph.directed", f"the probability is {graph.probability:g}"
        if self._why_no_messages:
            yield "graph.weights", self._why_no_messages
        elif self.topology.directed:
            yield "graph.weights", "a directed graph always gets balanced weights"
        elif self._has_one_weighting():
            yield "graph.weights", "on this graph, Metropolis and uniform weights are both 1/n"

    def files(self) -> IdleKeys:
        graph = self.scenario.graph
        for section, file in (("graph", graph), ("problem", self.scenario.problem)):
            if isinstance(file, SourceFile):
                from hushnet.coordinator.readers.sheet import PARQUET  # slow to import
                from hushnet.coordinator.readers.text import extension

                if extension(file.path) in PARQUET:
                    yield _within(section, "encoding separator columns"), "the file is Parquet"
        # A reader refuses the keys that its format cannot use.
        if isinstance(graph, FileGraph):
            if self.topology.delivery is None:
                yield "graph.delivery_scale", "the file has no delivery ratios"
            elif not any(isinstance(one, Loss) and one.measured for one in self.scenario.faults):
                yield "graph.delivery", "only a loss with measured = true uses the ratios"

    def algorithm(self) -> IdleKeys:
        algorithm, no_threshold = self.scenario.algorithm, self._why_no_threshold()
        # A user's step may use a key that the step of its parent class does not.
        if algorithm.step.__module__.startswith("hushnet."):
            yield from algorithm.idle_keys(
                constrained=self.constraints > 0, no_threshold=no_threshold
            )
        if not may_read(algorithm, "tau0", uncalled="threshold" if no_threshold else ""):
            yield "algorithm.tau0", no_threshold or "the algorithm's own threshold does not use it"
        if not self.constraints:
            yield "algorithm.constraint_delay", NO_CONSTRAINTS
            # The constraints' feedback model may also decide how widely the algorithm probes.
            without = algorithm.model_copy(update={"constraint_feedback": None})
            if without.probe_schedule(2, 1.0) == algorithm.probe_schedule(2, 1.0):
                yield "algorithm.constraint_feedback", NO_CONSTRAINTS

    def sending(self) -> IdleKeys:
        scenario, trigger = self.scenario, self.scenario.trigger
        if self._always_triggers():
            yield "trigger.longest_silence", "every agent triggers in every round anyway"
        elif (trigger.longest_silence or 0) >= scenario.rounds:
            yield "trigger.longest_silence", "the run ends before any silence is that long"
        if trigger.longest_silence == 0 and not isinstance(trigger, Trigger):
            keys = _within("trigger", "share bytes burst theta memory")
            yield keys, str(self._why_no_threshold())
        elif isinstance(trigger, DynamicTrigger) and self._always_triggers():
            yield "trigger.theta trigger.memory", "algorithm.tau0 is 0, so every threshold is 0"
        # Algorithm 1 mixes its own encoded publication, so the codec matters even without messages.
        if self._never_publishes and scenario.algorithm.kind == "thrifty":
            yield "codec", self._why_no_messages
        if self._why_no_messages:
            yield "network.delivery", self._why_no_messages
        elif not self._may_catch_up():
            cause = "every agent triggers in every round" if self._changing else "no link changes"
            yield (
                "network.delivery",
                f"{cause}, so the rules differ only after a live fault or a real failure",
            )

    def faults(self) -> IdleKeys:
        for number, fault in enumerate(self.scenario.faults):
            key = f"faults.{number}"
            if fault.start > self.scenario.rounds:
                yield key, "it starts after the last round"
            elif (self._why_no_messages and isinstance(fault, Loss | Delay | Cap)) or (
                self._unlinked and not isinstance(fault, Crash)
            ):
                yield key, self._why_no_messages
            elif isinstance(fault, Partition):
                if InjectedFault(number, fault, self.scenario.seed, self.topology).agents.all():
                    yield key, "it puts every agent on the same side"
            elif isinstance(fault, Loss) and fault.probability in (0, 1):
                yield f"{key}.burst", f"the probability is {fault.probability:g}"

    def seed(self) -> IdleKeys:
        scenario, graph = self.scenario, self.scenario.graph
        algorithm = scenario.algorithm
        if (
            isinstance(scenario.problem, TableProblem)
            and scenario.problem.start != "uniform"
            and not (scenario.problem.split or scenario.problem.holdout)
            and scenario.algorithm.feedback_models() == ("gradient", "gradient")
            and not isinstance(graph, PaperGraph | RandomGraph | GeometricGraph)
            and not plugin_classes(scenario)
            and not may_read(algorithm, "shared_rng")
            and not isinstance(algorithm.codec_for(scenario.codec), StochasticCodec)
            and not any(map(_is_random, scenario.faults))
        ):
            yield "seed", "nothing in this scenario is random"

    @cached_property
    def _trigger(self) -> TriggerSettings:
        return self.scenario.algorithm.trigger_for(self.scenario.trigger)

    @cached_property
    def _unlinked(self) -> bool:
        return self.scenario.agents == 1 or not self.topology.links_per_round

    @cached_property
    def _never_publishes(self) -> bool:
        """Whether no agent ever publishes. `longest_silence` overrides even the never trigger."""
        bound = self.scenario.trigger.longest_silence
        return isinstance(self._trigger, NeverTrigger) and (
            bound is None or bound >= self.scenario.rounds
        )

    @cached_property
    def _why_no_messages(self) -> str:
        """Why no message is ever sent, or else ""."""
        if self._unlinked:
            return "the graph has no links"
        return "the never trigger sends no message" if self._never_publishes else ""

    @cached_property
    def _complete(self) -> bool:
        graph = self.scenario.graph
        return isinstance(graph, PaperGraph | RandomGraph) and graph.probability == 1

    @cached_property
    def _changing(self) -> bool:
        return self.topology.changing and not (self._unlinked or self._complete)

    def _has_one_weighting(self) -> bool:
        """Whether every link has an end that is linked with everyone, as in a star."""
        if not isinstance(self.topology, FixedTopology):
            return self._complete or self.scenario.agents == 2
        graph = self.topology.graph
        hubs = np.diff(graph.links.starts) == graph.agents - 1
        return bool((hubs[graph.links.senders] | hubs[graph.receivers]).all())

    def _why_no_threshold(self) -> str | None:
        trigger = self.scenario.trigger
        if trigger.longest_silence == 0:
            return "trigger.longest_silence is 0, so every agent triggers in every round"
        if not isinstance(trigger, AutoTrigger | DynamicTrigger):
            return f"the {trigger.kind} trigger does not use the algorithm's threshold"
        if isinstance(self._trigger, NeverTrigger):
            return f"{self.scenario.algorithm.kind} sends no message"
        return None

    def _always_triggers(self) -> bool:
        algorithm, trigger = self.scenario.algorithm, self._trigger
        if not isinstance(trigger, AutoTrigger | DynamicTrigger):
            return isinstance(trigger, ClockTrigger) and trigger.share == 1
        usual = algorithm.kind == "primal-dual" or (
            type(algorithm).threshold is Algorithm.threshold and not may_read(algorithm, "Proposal")
        )
        return usual and not algorithm.tau0

    def _may_catch_up(self) -> bool:
        """Whether a link can come up after its sender has triggered, as catch-up needs."""
        scenario = self.scenario
        returning = [
            fault
            for fault in scenario.faults
            if isinstance(fault, Cut | Partition | Crash)
            and fault.start <= scenario.rounds
            and (_is_random(fault) or (fault.stop is not None and fault.stop <= scenario.rounds))
        ]
        if self._always_triggers() or scenario.trigger.longest_silence == 0:
            # An agent is silent in the round in which it returns from a crash.
            return any(isinstance(fault, Crash) for fault in returning)
        return bool(returning) or (self._changing and scenario.graph.epoch < scenario.rounds)


def _idle_set_keys(problem: ProblemSettings) -> IdleKeys:
    if has_projection(problem):
        keys = _within("problem", "domain radius lower upper centre")
        yield keys, "the problem has its own projection"
    elif isinstance(problem, Problem) and type(problem).limits is not Problem.limits:
        yield _within("problem", "radius lower upper"), "the problem gives each agent's limits"
    unread = {"box": "centre", "ball": "lower upper", "simplex": "radius lower upper centre"}
    yield _within("problem", unread[problem.domain]), f"the decision set is a {problem.domain}"
    if problem.domain == "box" and None not in (problem.lower, problem.upper):
        yield "problem.radius", "problem.lower and problem.upper give the box"


def _is_random(fault: Fault) -> bool:
    return isinstance(fault, Loss | Cap) or getattr(fault, "probability", None) is not None
