"""Coverage-guided fuzzing of everything that reads another process's bytes.

    pip install atheris && python -m tests.fuzz -max_total_time=300

Any exception is a fault: a bad message must be refused or counted, never raised.
"""

import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import atheris
import numpy as np

with atheris.instrument_imports(include=["agents", "coordinator", "protocol"]):
    import hushnet
    from agents.codecs import Floats, Quantised
    from agents.mailbox import Mailbox
    from coordinator.service.plans import misses
    from protocol import control, publication
    from protocol.errors import InputError, WireError
    from protocol.publication import stamp, topic
    from tests.in_memory import Wired

WIDTH = 3
STAMP = stamp(7, 1, 5)
CODECS = [Floats(8), Floats(4), Quantised(2), Quantised(6), Quantised(16)]
wired = Wired(hushnet.Scenario(agents=4, problem={"dimension": WIDTH}), packing=2)
seat = wired.roster.seats[0]
turn = wired.world.open()


def as_agent(frame):
    for codec in CODECS:
        mailbox = Mailbox(7, 4, codec, WIDTH)
        mailbox.expect([STAMP])
        for _ in range(2):
            mailbox.add(frame)
        keys, values = mailbox.open()
        assert values.shape == (len(keys), WIDTH)
        assert np.isfinite(values).all()
        mailbox.close(keys)


def as_coordinator(message):
    match message:
        case control.Hello():
            with suppress(InputError):
                wired.roster.seat_for(message)
        case control.Ready():
            wired.ledger.enrol(seat, message)
        case control.Subscribed():
            wired.roster.subscribed(seat, message.receivers)
        case control.Report() if wired.ledger.fits(seat, message):
            wired.ledger.accept(turn, {seat: message})
            misses(turn, [seat], {seat: message})
            assert np.isfinite(wired.ledger.decisions().x).all()


def receive(frame):
    as_agent(frame)
    with suppress(WireError):
        as_coordinator(control.decode(frame))


def valid_frames():
    for codec in CODECS:
        [payload] = codec.encode(np.arange(WIDTH, dtype=float)[None])
        yield topic(0) + publication.encode(STAMP, payload)
    ready = wired.players[seat].ready()
    messages = [
        ready,
        control.Report(round=1, decisions=ready.decisions, private=b"", missed=(2,), told=b""),
        control.Hello(
            version=control.VERSION, life=1, host="a", pid=1, address="1.1.1.1:1", wanted=3
        ),
        control.Subscribed(receivers=(2,)),
        control.Counters(rejected=1, late=1, interface=(1, 1)),
        control.Failed(reason="a", bad_input=False),
    ]
    yield from (message.encode() for message in messages)


if __name__ == "__main__":
    np.seterr(all="ignore")
    with tempfile.TemporaryDirectory() as corpus:
        for number, frame in enumerate(valid_frames()):
            Path(corpus, str(number)).write_bytes(frame)
        atheris.Setup([*sys.argv, corpus], receive)
        atheris.Fuzz()
