"""GET /metrics, for Prometheus."""

from collections.abc import Iterator

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool
from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily as Counter
from prometheus_client.core import GaugeMetricFamily as Gauge
from prometheus_client.core import InfoMetricFamily as Info
from prometheus_client.exposition import choose_encoder
from prometheus_client.registry import Collector

from hushnet.coordinator.service.status import Status, status_of
from hushnet.coordinator.service.testbed import Testbed
from hushnet.coordinator.store.reader import RunReader

# Each metric's type, the field of the status that it gives, and its help.
_BY_AGENT: dict[str, tuple[type[Counter | Gauge], str, str]] = {
    "sent_bytes": (Counter, "bytes", "Bytes sent to other agents."),
    "sent_messages": (Counter, "messages", "Messages sent to other agents."),
    "received_bytes": (Counter, "received_bytes", "Bytes received from other agents."),
    "received_messages": (Counter, "received_messages", "Messages received from other agents."),
    "triggers": (Counter, "triggers", "Rounds in which the agent triggered."),
    "up": (Gauge, "alive", "1 if the agent is playing."),
    "interface_sent_bytes": (
        Counter,
        "interface_sent_bytes",
        "All that the agent's container or machine sent.",
    ),
    "interface_received_bytes": (
        Counter,
        "interface_received_bytes",
        "All that the agent's container or machine received.",
    ),
}
_OVERALL: dict[str, tuple[type[Counter | Gauge], str, str]] = {
    "rounds": (Counter, "recorded", "Rounds on record, which the other totals cover."),
    "planned_rounds": (Gauge, "rounds", "The length of the run."),
    "paused": (Gauge, "paused", "1 if the run is paused."),
    "always_sending_bytes": (Counter, "always_bytes", "Bytes that always sending would take."),
    "always_sending_messages": (Counter, "always_messages", "Messages of always sending."),
    "control_bytes": (Counter, "control_bytes", "Bytes between the coordinator and the agents."),
    "encryption_bytes": (Counter, "encryption_bytes", "Bytes added by encryption between agents."),
    "rejected_messages": (Counter, "rejected", "Messages discarded as invalid."),
    "late_messages": (Counter, "late", "Messages discarded because they missed their round."),
}
_LAST_ROUND = {
    "loss": "The network's loss in the last recorded round.",
    "violation": "The constraint violation in the last recorded round.",
    "disagreement": "The root mean square distance of decisions, or of prices, from their mean.",
    "links_down": "Directed links that faults and failures took from the last recorded round.",
}


class _StatusCollector(Collector):
    def __init__(self, status: Status) -> None:
        self._status = status

    def collect(self) -> Iterator[Metric]:
        status = self._status
        for name, (kind, field, about) in _OVERALL.items():
            yield kind(f"hushnet_{name}", about, getattr(status, field))
        record = RunReader(status.path)
        if record.rounds:
            for name, about in _LAST_ROUND.items():
                yield Gauge(f"hushnet_{name}", about, float(record.arrays[name][-1]))
        for name, (kind, field, about) in _BY_AGENT.items():
            family = kind(f"hushnet_agent_{name}", about, labels=["agent"])
            for agent in status.agents:
                if (value := getattr(agent, field)) is not None:
                    family.add_metric([str(agent.id)], value)
            if family.samples:
                yield family
        names = Info("hushnet_agent", "The agent's name.", labels=["agent"])
        for agent in status.agents:
            names.add_metric([str(agent.id)], {"name": agent.name})
        yield names


def routes(testbed: Testbed) -> APIRouter:
    router = APIRouter()

    @router.get("/metrics", response_class=Response)
    async def metrics(request: Request) -> Response:
        """Totals for each agent and for the run, in Prometheus's text format."""
        encode, media_type = choose_encoder(request.headers.get("accept", ""))
        text = await run_in_threadpool(encode, _StatusCollector(status_of(testbed)))
        return Response(text, media_type=media_type)

    return router
