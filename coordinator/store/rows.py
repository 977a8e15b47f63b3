"""Converts committed rounds into the rows that a run stores."""

from collections.abc import Sequence

import numpy as np

from hushnet.coordinator.resolved import OWN_METRIC, ResolvedScenario
from hushnet.coordinator.store.metrics import Metrics, disagreement
from hushnet.coordinator.world import RoundState
from hushnet.protocol.arrays import Array, Arrays, to_records
from hushnet.protocol.errors import RunError
from hushnet.protocol.wire.publication import message_size

_UNDISTURBED = (np.nan, np.nan, np.nan)


class RowBuilder:
    def __init__(self, resolved: ResolvedScenario) -> None:
        self._adversary = adversary = resolved.adversary
        self._symmetric = not resolved.topology.directed
        self._own_metrics = list(resolved.scenario.algorithm.declared("metrics"))
        self._messages_per_publication = resolved.messages_per_publication
        self._on_trigger = resolved.scenario.network.delivery == "on-trigger"
        self._metrics = (
            Metrics(adversary.spec, adversary.agents) if adversary.knows_functions else None
        )

    def rows(self, rounds: Sequence[RoundState], driver: Arrays) -> Arrays:
        """The rows of consecutive rounds in one block. `driver` has more per-round figures."""
        x = np.array([state.decisions.x for state in rounds])
        q = np.array([state.decisions.q for state in rounds])
        triggered = np.array([state.decisions.triggered for state in rounds])
        alive = np.ones(triggered.shape, bool)
        for row, state in enumerate(rounds):
            if state.active is not None:
                alive[row] = state.active
        traffic = self._traffic(rounds, triggered)
        links = np.array([len(state.sent) for state in rounds])
        width = rounds[0].decisions.broadcast.shape[1] // self._messages_per_publication
        uncompressed = message_size(np.array(8 * width))
        stale, mean_age, oldest = np.array([state.staleness or _UNDISTURBED for state in rounds]).T
        scheduled = np.array([len(state.scheduled.receivers) for state in rounds])
        messages = traffic["messages"].sum(axis=1, dtype=np.int64)
        metrics = {
            **self._quality(rounds, x),
            # Agents with shared constraints must agree on the prices, not on a decision.
            "disagreement": disagreement(q if self._adversary.spec.sharing else x),
            "total_triggers": np.count_nonzero(triggered, axis=1),
            "total_messages": messages,
            "total_bytes": traffic["bytes"].sum(axis=1, dtype=np.int64),
            "links": links,
            "always_bytes": links * uncompressed,
            "links_down": scheduled - links,
            "dropped": messages - traffic["received_messages"].sum(axis=1, dtype=np.int64),
            "stale_copies": stale,
            "stale_mean_age": mean_age,
            "stale_max_age": oldest,
            **driver,
        }
        if self._own_metrics:
            means = np.array([state.decisions.metrics for state in rounds]).mean(axis=1)
            metrics |= zip(map(OWN_METRIC.format, self._own_metrics), means.T, strict=True)
        return {
            "x": x,
            "q": q,
            "triggered": triggered,
            "alive": alive,
            **traffic,
            **{
                name: np.array([(state.measured or {})[name] for state in rounds])
                for name in rounds[0].measured or ()
            },
            "metrics": to_records(metrics),
        }

    def _quality(self, rounds: Sequence[RoundState], x: Array) -> Arrays:
        if self._metrics is None:
            return {"loss": np.full(len(x), np.nan), "violation": np.full(len(x), np.nan)}
        first, block = rounds[0].t, rounds[0].block
        rows = slice(first - block.first, first - block.first + len(rounds))
        functions = {name: values[rows] for name, values in block.functions.items()}
        loss, violation = self._metrics.of(first, functions, x)
        if not (finite := np.isfinite(loss + violation)).all():
            raise RunError(
                f"round {first + finite.argmin()}: the loss or the violation is not finite"
            )
        return {
            "loss": loss,
            "violation": violation,
            **self._adversary.measure(first, functions, x),
        }

    def _traffic(self, rounds: Sequence[RoundState], triggered: Array) -> Arrays:
        sizes = message_size(np.array([state.decisions.payload_size for state in rounds]))
        starts = np.array([state.graph.links.starts for state in rounds])
        if self._symmetric and self._on_trigger and all(one.sent is one.arrived for one in rounds):
            messages = triggered * np.diff(starts)
        else:
            messages = np.array([state.messages_sent() for state in rounds])
        arrived = [state.arrived for state in rounds]
        received = _sum_by_receiver(arrived, starts)
        if (sizes == sizes[0, 0]).all():
            received_bytes = received * sizes
        else:
            each = [
                state.arrived * size[state.graph.links.senders]
                for state, size in zip(rounds, sizes, strict=True)
            ]
            received_bytes = _sum_by_receiver(each, starts)
        return {
            "messages": messages.astype(np.int32),
            "bytes": messages * sizes,
            "received_messages": received.astype(np.int32),
            "received_bytes": received_bytes,
        }


def _sum_by_receiver(by_link: Sequence[Array], starts: Array) -> Array:
    offsets = np.cumsum(starts[:, -1]) - starts[:, -1]
    # reduceat needs every start in range, and gives an element in place of an empty sum.
    joined = np.concatenate([*by_link, np.zeros(1, by_link[0].dtype)])
    sums = np.add.reduceat(joined, (starts[:, :-1] + offsets[:, None]).ravel(), dtype=np.int64)
    return np.asarray(sums.reshape(len(starts), -1) * (np.diff(starts) > 0))
