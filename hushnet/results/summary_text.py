"""A run's summary as text."""

from collections.abc import Iterator
from typing import Any

from hushnet.protocol.formatting import counted, size, some
from hushnet.results.summary import LATE_SHARE
from hushnet.results.text import figure, printable, text_table

Summary = dict[str, Any]

_EFFECTS = {
    "links_down": "directed link-rounds down",
    "messages_dropped": "messages dropped",
    "messages_delayed": "messages delayed",
}


def describe(summary: Summary) -> str:
    lines = [*filter(None, [describe_disturbance(summary)]), _headline(summary)]
    if summary["rounds"]:
        lines += ["", *_table(summary), "", *_traffic(summary), *_faults(summary)]
        lines += _theory(summary)
        lines += summary.get("notes", [])
    lines.append(f"Stored in {summary['path']}")
    return "\n".join(printable(line) for line in lines)


def describe_disturbance(summary: Summary) -> str:
    """The warning that comes before the figures of a run with real failures, or else ""."""
    if not summary["disturbed_rounds"]:
        return ""
    return (
        f"Real failures changed {summary['disturbed_rounds']:,} of "
        f"{counted(summary['rounds'], 'round')}, so the results differ from a run without them."
    )


def describe_fault(fault: Summary) -> str:
    hidden = ("id", "kind", "start", "stop", "effects", "active")
    settings = [
        f"{key} {some(value, 6) if isinstance(value, list) else value}"
        for key, value in fault.items()
        if key not in hidden
    ]
    span = f"from round {fault['start']:,} on"
    if fault["stop"] == fault["start"]:
        span = "healed before it began"
    elif fault["stop"]:
        span = f"rounds {fault['start']:,} to {fault['stop'] - 1:,}"
    effects = ", ".join(f"{count:,} {_EFFECTS[name]}" for name, count in fault["effects"].items())
    line = f"Fault {fault['id']}, {fault['kind']} ({'; '.join(settings)}), {span}"
    return printable(f"{line}: {effects}" if effects else line)


def _headline(summary: Summary) -> str:
    rounds = counted(summary["planned_rounds"], "round")
    if summary["status"] != "finished":
        rounds = f"{summary['rounds']:,} of {rounds}"
    line = f"{counted(summary['agents'], 'agent')}, {rounds}, {summary['algorithm']}, "
    line += f"{summary['delivery']} delivery, {summary['mode']}"
    if summary["status"] != "finished":
        return f"{line} ({summary['status']})"
    return f"{line} at {summary['rounds_per_second']:,.1f} rounds/s"


def _table(summary: Summary) -> Iterator[str]:
    parts = summary, summary["late"]
    estimate = " (estimate)" if summary["estimated_metrics"] else ""
    rows = [("", "whole run", f"last {LATE_SHARE:.0%}")]
    for name in ("loss", "violation"):
        whole, late = (figure(part[f"average_{name}"]) for part in parts)
        rows.append((f"average {name}{estimate}", whole, late))
    whole, late = (figure(part["average_disagreement"]) for part in parts)
    rows.append(("average disagreement", whole, late))
    for measure in summary["measures"].values():
        rows.append((measure["label"], figure(measure["average"]), figure(measure["late"])))
    for name in ("triggers", "messages", "bytes"):
        whole, late = (_against_always(part, name) for part in parts)
        rows.append((name, whole, late))
    yield from text_table(rows, left=3)
    yield "  Shares are of always sending: every link, every round, at full precision."


def _against_always(part: Summary, name: str) -> str:
    amount = size(part[name]) if name == "bytes" else f"{part[name]:,}"
    always = part["always_sending"][name]
    return f"{amount} ({100 * part[name] / always:.3g}%)" if always else amount


def _traffic(summary: Summary) -> Iterator[str]:
    if summary["bytes"] and summary["busiest"]:
        busiest = (f"{agent['name']} ({size(agent['bytes'])})" for agent in summary["busiest"])
        yield "Busiest agents: " + ", ".join(busiest)
    if summary["control_bytes"] is not None:
        yield f"Coordinator traffic, not counted above: {size(summary['control_bytes'])}"
    testbed = summary["testbed"] or {}
    if overhead := testbed.get("encryption_bytes"):
        yield f"Encryption between agents, not counted above: {size(overhead)}"
    if testbed.get("rejected") or testbed.get("late"):
        yield f"Discarded: {testbed['rejected']:,} invalid and {testbed['late']:,} late messages"


def _faults(summary: Summary) -> Iterator[str]:
    yield from map(describe_fault, summary.get("faults", []))
    failures = summary["failures"]
    if failures["agents"]:
        yield f"Agents that went missing: {some(failures['agents'])}"
    if failures["links"]:
        yield f"Links that failed: {some([f'{a}–{b}' for a, b in failures['links']])}"
    if stale := summary["staleness"]:
        line = (
            f"From the first fault on, {stale['share']:.1%} of copies were out of date or missing"
        )
        if stale["max_age"]:
            line += (
                f": {stale['mean_age']:.1f} rounds old on average, {stale['max_age']:,} at worst"
            )
        yield line


def _theory(summary: Summary) -> Iterator[str]:
    if found := summary.get("assumption_2"):
        yield from _assumption_2(found)
    for condition in summary.get("unmet_conditions", []):
        yield f"Outside the theory: {condition}."


def _assumption_2(found: Summary) -> Iterator[str]:
    verdict = (
        "The faults broke Assumption 2" if found["broken_by_faults"] else "Assumption 2 failed"
    )
    if found["messages_lost"]:
        yield "Assumption 2 failed: messages were lost or late, which (8) does not allow for."
    if found["unbalanced_from"]:
        first = found["unbalanced_from"]
        yield f"Assumption 2 failed: W was not doubly stochastic in round {first:,}."
    if found["B"] is None:
        yield (
            f"{verdict}: the network was disconnected from round {found['disconnected'][0]:,} on. "
            "Its parts cannot agree, and the paper's bounds do not apply."
        )
    elif found["broken_by_faults"]:
        first, last = found["disconnected"]
        line = f"{verdict} in rounds {first:,} to {last:,}, when the network was disconnected."
        rest = f" Over the whole run it holds only with B = {found['B']:,}."
        yield line + rest * found["held"]
    elif found["held"]:
        yield f"Assumption 2 held, with B = {found['B']:,}."
