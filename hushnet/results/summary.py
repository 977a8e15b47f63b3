"""Computes a run's summary: its totals, averages and failures."""

import math
from itertools import pairwise
from typing import Any

import numpy as np

from hushnet.coordinator.store.reader import RunReader
from hushnet.protocol.arrays import Array, Arrays

# "Late in the run" is this last share of the rounds.
LATE_SHARE = 0.1
_BUSIEST = 3


def summarise(record: RunReader) -> dict[str, Any]:
    settings, manifest, arrays = record.settings, record.manifest, record.arrays
    summary = {
        "path": str(record.path),
        "status": record.status(),
        "error": manifest["error"],
        "disturbed_rounds": _disturbed_rounds(record),
        "mode": manifest["mode"],
        "agents": settings["agents"],
        "rounds": record.rounds,
        "planned_rounds": settings["rounds"],
        "algorithm": settings["algorithm"]["kind"],
        "delivery": settings["network"]["delivery"],
    }
    if not record.rounds:
        return summary
    late = slice(-math.ceil(LATE_SHARE * record.rounds), None)
    control_bytes = finite_or_none(arrays["control_bytes"].sum())
    return {
        **summary,
        **_totals(arrays, slice(None), settings["agents"]),
        "late": _totals(arrays, late, settings["agents"]),
        "estimated_metrics": manifest["estimated_metrics"],
        "control_bytes": None if control_bytes is None else int(control_bytes),
        "rounds_per_second": record.rounds / float(arrays["seconds"].sum()),
        "measures": {
            name: {
                "label": label,
                "average": _mean(arrays[name]),
                "late": _mean(arrays[name][late]),
            }
            for name, label in manifest["measures"].items()
        },
        "busiest": _busiest(record),
        "dropped": int(arrays["dropped"].sum()),
        "staleness": _staleness(arrays),
        "failures": _failures(record),
        "testbed": manifest.get("testbed"),
        **_findings(record),
    }


def _findings(record: RunReader) -> dict[str, Any]:
    """The stored findings. Assumption 2 also fails if messages were lost or delayed."""
    findings: dict[str, Any] = record.manifest["findings"]
    if "assumption_2" not in findings:
        return findings
    delayed = any(fault["effects"].get("messages_delayed") for fault in findings["faults"])
    lost = bool(delayed or record.arrays["dropped"].any())
    found = findings["assumption_2"]
    verdict = {"held": found["held"] and not lost, "messages_lost": lost}
    return findings | {"assumption_2": found | verdict}


def _totals(arrays: Arrays, rows: slice, agents: int) -> dict[str, Any]:
    links = arrays["links"][rows]
    return {
        "average_loss": finite_or_none(arrays["loss"][rows].mean()),
        "average_violation": finite_or_none(arrays["violation"][rows].mean()),
        "average_disagreement": finite_or_none(arrays["disagreement"][rows].mean()),
        "triggers": int(arrays["total_triggers"][rows].sum()),
        "messages": int(arrays["total_messages"][rows].sum()),
        "bytes": int(arrays["total_bytes"][rows].sum()),
        "always_sending": {
            "triggers": agents * len(links),
            "messages": int(links.sum()),
            "bytes": int(arrays["always_bytes"][rows].sum()),
        },
    }


def _busiest(record: RunReader) -> list[dict[str, Any]]:
    if "bytes" not in record.arrays:
        return []
    totals = record.arrays["bytes"].sum(axis=0)
    return [
        {"agent": agent, "name": record.manifest["names"][agent], "bytes": int(totals[agent])}
        for agent in np.argsort(-totals, kind="stable")[:_BUSIEST].tolist()
    ]


def _staleness(arrays: Arrays) -> dict[str, Any] | None:
    """How out of date the copies were, from the first fault or failure on."""
    measured = ~np.isnan(arrays["stale_copies"])
    if not measured.any():
        return None
    stale, ages = arrays["stale_copies"][measured], arrays["stale_mean_age"][measured]
    return {
        "share": float(stale.sum() / max(arrays["links"][measured].sum(), 1)),
        "mean_age": float(stale @ ages / max(stale[ages > 0].sum(), 1)),
        "max_age": int(arrays["stale_max_age"][measured].max()),
    }


def _disturbed_rounds(record: RunReader) -> int:
    """How many rounds a real failure changed. Injected faults do not count."""
    events = [event for event in record.events() if event["round"] <= record.rounds]
    disturbed = np.zeros(record.rounds, bool)
    outages = [event for event in events if event["event"] == "outage"]
    for outage, following in pairwise([*outages, {"round": record.rounds + 1}]):
        rounds = slice(outage["round"] - 1, following["round"] - 1)
        if outage["absent"]:
            disturbed[rounds] = True
        elif outage["severed"]:
            # A broken link changes only the rounds whose graph would have used it.
            disturbed[rounds] = record.arrays["links_down"][rounds] > 0
    disturbed[[event["round"] - 1 for event in events if event["event"] == "miss"]] = True
    return int(disturbed.sum())


def _failures(record: RunReader) -> dict[str, Any]:
    """Real failures: which agents went missing, and which links broke."""
    agents: set[int] = set()
    links: set[tuple[int, int]] = set()
    missed = 0
    for event in record.events():
        if event["event"] == "miss" and event["round"] <= record.rounds:
            agents.update(event["silent"])
            missed += len(event["messages"])
        elif event["event"] == "outage" and event["round"] <= record.rounds:
            agents_per_process = event["packing"]
            agents.update(
                slot * agents_per_process + i
                for slot in event["absent"]
                for i in range(agents_per_process)
            )
            links.update(
                (low * agents_per_process, high * agents_per_process)
                for low, high in event["severed"]
            )
    missing = sorted(agent for agent in agents if agent < record.settings["agents"])
    return {"agents": missing, "links": sorted(map(list, links)), "missed_messages": missed}


def _mean(values: Array) -> float | None:
    """The mean over the rounds that have a value."""
    known = values[~np.isnan(values)]
    return finite_or_none(known.mean()) if len(known) else None


def finite_or_none(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None
