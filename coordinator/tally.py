"""Turns a few committed rounds into the rows that the record keeps."""

from collections.abc import Sequence

import numpy as np

from coordinator.metrics import Metrics, disagreement
from coordinator.setting import Setting
from coordinator.world import Turn
from protocol.arrays import Array, Arrays, to_records
from protocol.errors import RunError
from protocol.publication import message_size

_UNDISTURBED = (np.nan, np.nan, np.nan)


class Tally:
    def __init__(self, setting: Setting) -> None:
        self._adversary = adversary = setting.adversary
        self._symmetric = not setting.topology.directed
        self._on_trigger = setting.scenario.network.delivery == "on-trigger"
        self._metrics = (
            Metrics(adversary.task, adversary.agents) if adversary.knows_functions else None
        )

    def rows(self, turns: Sequence[Turn], driver: Arrays) -> Arrays:
        """The turns are consecutive and share a block. `driver` has further per-round figures."""
        x = np.array([turn.decisions.x for turn in turns])
        triggered = np.array([turn.decisions.triggered for turn in turns])
        alive = np.ones(triggered.shape, bool)
        for row, turn in enumerate(turns):
            if turn.active is not None:
                alive[row] = turn.active
        traffic = self._traffic(turns, triggered)
        links = np.array([len(turn.sent) for turn in turns])
        uncompressed = message_size(np.array(8 * turns[0].decisions.broadcast.shape[1]))
        stale, mean_age, oldest = np.array([turn.staleness or _UNDISTURBED for turn in turns]).T
        messages = traffic["messages"].sum(axis=1, dtype=np.int64)
        metrics = {
            **self._quality(turns, x),
            "disagreement": disagreement(x),
            "total_triggers": np.count_nonzero(triggered, axis=1),
            "total_messages": messages,
            "total_bytes": traffic["bytes"].sum(axis=1, dtype=np.int64),
            "links": links,
            "always_bytes": links * uncompressed,
            "links_down": np.array([len(turn.scheduled.receivers) for turn in turns]) - links,
            "dropped": messages - traffic["received_messages"].sum(axis=1, dtype=np.int64),
            "stale_copies": stale,
            "stale_mean_age": mean_age,
            "stale_max_age": oldest,
            **driver,
        }
        return {
            "x": x,
            "q": np.array([turn.decisions.q for turn in turns]),
            "triggered": triggered,
            "alive": alive,
            **traffic,
            **{
                name: np.array([(t.told or {})[name] for t in turns])
                for name in turns[0].told or ()
            },
            "metrics": to_records(metrics),
        }

    def _quality(self, turns: Sequence[Turn], x: Array) -> Arrays:
        if self._metrics is None:
            return {"loss": np.full(len(x), np.nan), "violation": np.full(len(x), np.nan)}
        first, block = turns[0].t, turns[0].block
        rows = slice(first - block.first, first - block.first + len(turns))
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

    def _traffic(self, turns: Sequence[Turn], triggered: Array) -> Arrays:
        sizes = message_size(np.array([turn.decisions.payload_size for turn in turns]))
        starts = np.array([turn.graph.links.starts for turn in turns])
        if self._symmetric and self._on_trigger and all(t.sent is t.arrived for t in turns):
            messages = triggered * np.diff(starts)
        else:
            messages = np.array([turn.messages_sent() for turn in turns])
        arrived = [turn.arrived for turn in turns]
        received = _sum_by_receiver(arrived, starts)
        if (sizes == sizes[0, 0]).all():
            received_bytes = received * sizes
        else:
            each = [t.arrived * s[t.graph.links.senders] for t, s in zip(turns, sizes, strict=True)]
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
