"""The messages between an agent process and the coordinator. docs/architecture.md has the order.

Each is the msgpack array [tag, fields]. Arrays are sent as the bytes of NumPy records.
"""

from typing import Annotated, Any, Literal

import msgpack
import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from hushnet.protocol.errors import WireError

VERSION = 3
MAX_BYTES = 512 * 2**20

# One link into one of the process's agents: whether a message crosses it now, and how late.
LINK = np.dtype(
    [
        *(("key", "<i8"), ("sender", "<i8"), ("weight", "<f8"), ("delay", "<i4")),
        *(("sender_degree", "<u2"), ("arrived", "?")),
    ],
    align=True,
)
# One of the process's agents: when it last triggered, how much it sends, and whether it runs.
ROLE = np.dtype(
    [("published", "<i4"), ("messages", "<i4"), ("out_degree", "<u2"), ("active", "?")], align=True
)

Count = Annotated[int, Field(ge=0, lt=2**62)]
Label = Annotated[str, Field(max_length=255)]
Endpoint = Annotated[str, Field(pattern=r"^[0-9]{1,3}(\.[0-9]{1,3}){3}:[0-9]{1,5}$")]


class Message(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", strict=True)

    def encode(self) -> bytes:
        packed: bytes = msgpack.packb((_TAGS[type(self)], self.__dict__))
        return packed


class Hello(Message):
    """A process asks for a slot. It repeats this until it has one."""

    # Another version's Hello must still be read, so that it can be refused with a reason.
    model_config = ConfigDict(extra="ignore")

    version: int
    # Random, and new each time that the process starts.
    incarnation: Count = 0
    host: Label
    pid: Count
    address: Endpoint
    wanted: Count | None
    # The fingerprint of each plugin class that the process has loaded.
    plugins: dict[str, dict[str, str]] = Field(default_factory=dict)
    # How the process before it ended, if a supervisor restarted it.
    previous_exit: Label = ""


class Welcome(Message):
    # New each time that the coordinator starts, so that older publications are recognised.
    session: int
    first: int
    count: int
    config: dict[str, Any]
    # The routing id under which the process must return each Heartbeat.
    heartbeat_route: bytes


class Ready(Message):
    """The process has built its agents, and this is their state in round 1."""

    width: Annotated[int, Field(ge=1, le=2**24)]
    decisions: bytes
    private: bytes


class Dial(Message):
    """Reconnect to these processes: (first agent, count, address). None means disconnect."""

    peers: tuple[tuple[int, int, Endpoint | None], ...]


class Subscribed(Message):
    """These processes, each given by its first agent, now receive this one's messages."""

    receivers: tuple[Count, ...]


class Restore(Message):
    """The state after the last committed round."""

    decisions: bytes
    private: bytes
    copies: bytes


class Plan(Message):
    round: int
    functions: bytes
    # The name, type and shape of each array in `functions`, when they have changed.
    layout: tuple[tuple[str, str, tuple[int, ...]], ...] | None
    links: bytes
    roles: bytes
    # Pairs of big-endian 16-bit numbers: one of the process's agents, and a topic to publish it on.
    audience: bytes
    # The stamps of the publications that other processes send to this one.
    expected: bytes
    # Whether any message is delayed, or any agent is down.
    disturbed: bool
    # Whether a process may hold several agents.
    packed: bool
    largest_degree: int


class Poll(Message):
    """The round is late. The process answers Published once it has sent its messages."""

    round: int


class Published(Message):
    round: Count


class Proceed(Message):
    """The deadline has passed. The process must step with the messages that have arrived."""

    round: int


class Report(Message):
    round: Count
    decisions: bytes
    private: bytes
    # The senders whose message did not come.
    missed: tuple[Count, ...]
    # The values that a user's program measured.
    measured: bytes


class Counters(Message):
    """Messages discarded since the last count, and the totals of the host's interfaces."""

    rejected: Count
    late: Count
    interface: tuple[Count, Count] | None


class Heartbeat(Message):
    """The coordinator sends this to a slow process, which returns it even while it computes."""


class Failed(Message):
    reason: Annotated[str, Field(max_length=100_000)]
    bad_input: bool


class Notice(Message):
    """`alive` keeps a process waiting, `unknown` has it say Hello again, and the rest end it."""

    what: Literal["alive", "unknown", "ended", "refused"]
    reason: str = ""


_TYPES: tuple[type[Message], ...] = (
    *(Hello, Welcome, Ready, Dial, Subscribed, Restore, Plan),
    *(Proceed, Report, Counters, Heartbeat, Failed, Notice, Poll, Published),
)
_TAGS = {kind: tag for tag, kind in enumerate(_TYPES)}
_VALIDATORS = {tag: kind.model_validate for kind, tag in _TAGS.items()}


def decode(frame: bytes) -> Message:
    try:
        tag, fields = msgpack.unpackb(frame, use_list=False)
        return _VALIDATORS[tag](fields)
    except (ValueError, TypeError, KeyError, msgpack.UnpackException) as error:
        raise WireError("not a control message") from error
