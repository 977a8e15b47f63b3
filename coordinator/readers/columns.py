"""The usual names of columns. Letter case, punctuation and a unit in brackets do not count."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import chain

from hushnet.coordinator.readers.network import DELIVERY, LATITUDE, LONGITUDE
from hushnet.coordinator.readers.text import fold

Pair = tuple[str, str]

_ROLES = [("source", "target"), ("source", "destination"), ("source", "dest"), ("from", "to")]
_ROLES += [("src", "dst"), ("src", "dest"), ("sender", "receiver")]
# Alone, these can mean other things, such as times or counts of bytes.
_LOOSE_ROLES = [("tx", "rx"), ("origin", "destination"), ("start", "end"), ("tail", "head")]
_LOOSE_ROLES += [("parent", "child"), ("init", "term"), ("node", "neighbour"), ("node", "neighbor")]
_INDICES = [("0", "1"), ("1", "2"), ("a", "b"), ("i", "j"), ("u", "v")]
_NODES = ["node", "bus", "vertex", "agent", "sensor", "mote", "site", "station", "router"]
_IDS = [f"{node}{word}" for word in ("name", "id", "number", "no") for node in _NODES]
NUMBERED = re.compile(f"({'|'.join(_NODES)})[012ab]")


def _with(stems: Sequence[str], pairs: Sequence[Pair]) -> list[Pair]:
    """Both `from_bus` and `bus_from`."""
    forms = [form for stem in stems for form in (f"{{}}{stem}", f"{stem}{{}}")]
    return [(form.format(one), form.format(other)) for form in forms for one, other in pairs]


# A header can hold several pairs. One from an earlier list wins.
_ENDS = [
    [*_ROLES, ("fbus", "tbus"), *_with([*_NODES, *_IDS, "id"], _ROLES + _LOOSE_ROLES + _INDICES)],
    [*_LOOSE_ROLES, *_with(["name"], _ROLES), ("endnodes1", "endnodes2")],
    [("i", "j"), ("u", "v")],
]
_AXES = {
    "longitude": LONGITUDE,
    "latitude": LATITUDE,
    **{a: [a, f"pos{a}", f"{a}pos", f"{a}coord", f"coord{a}", f"{a}m", f"{a}km"] for a in "xyz"},
}
NODE_NAMES = ["name", "label", "node", *_IDS, "id", *_NODES]
TIMES = ["time", "t", "timestamp", "datetime", "date"]
IN_SERVICE = ["status", "brstatus", "inservice", "active"]
_MEASURES = ["weight", "w", "cost", "length", "distance", "capacity", "count", "duration"]
_MEASURES += [re.sub("[ _]", "", name) for name in DELIVERY]
_INDEX = re.compile(
    r"(row|edge|link|line|branch)?(id|idx|index|no|nr|number)?|[fo]id|unnamed\d+|indexlevel\d+"
)


@lru_cache(maxsize=4096)
def key(name: str) -> str:
    return re.sub(r"(?<=.)[(\[].*[)\]]$|[\W_]", "", fold(name))


def find(names: Sequence[str], usual: Sequence[str]) -> int | None:
    keys = list(map(key, names))
    return next((keys.index(name) for name in usual if name in keys), None)


def end_pairs(names: Sequence[str], *, letters: bool = True) -> list[tuple[int, int]]:
    """The pairs of columns that are named as a link's ends. Letters can just as well be nodes."""
    keys = list(map(key, names))
    present = set(keys)
    for pairs in _ENDS if letters else _ENDS[:-1]:
        if found := [(a, b) for a, b in pairs if {a, b} <= present and not _goes_on(b, keys)]:
            places = {name: [k for k, own in enumerate(keys) if own == name] for name in present}
            return sorted({(k, j) for a, b in found for k in places[a] for j in places[b]})
    return []


def _goes_on(name: str, keys: Sequence[str]) -> bool:
    """`node1` and `node2` are no pair beside `node3`."""
    return len(name) > 1 and len({own for own in keys if own[:-1] == name[:-1]}) > 2


def names_ends(names: Sequence[str]) -> bool:
    return bool(end_pairs(names, letters=False))


def axes(names: Sequence[str]) -> list[int]:
    """The columns of a position. A longitude and a latitude come before x and y."""
    for wanted in (["longitude", "latitude"], "xyz", "xy"):
        found = [k for axis in wanted if (k := find(names, _AXES[axis])) is not None]
        if len(found) == len(wanted):
            return found
    return []


def unusual(names: Sequence[str]) -> list[int]:
    """The columns that are named neither as a measurement nor as the rows' numbers."""
    keys = enumerate(map(key, names))
    return [k for k, own in keys if own not in _MEASURES and not _INDEX.fullmatch(own)]


def is_usual(name: str) -> bool:
    groups = chain(*_ENDS, _AXES.values(), [NODE_NAMES, TIMES, IN_SERVICE])
    return not unusual([name]) or any(key(name) in group for group in groups)
