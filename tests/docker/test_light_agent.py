"""A light agent runs with other bytecode and lazy imports, and must give the same bits."""

import msgpack
import numpy as np
import pytest

import hushnet
from tests.docker.containers import IMAGE, ROOT, docker
from tests.helpers.in_memory import MemoryNetwork

pytestmark = pytest.mark.docker

ROUNDS = 6
VARIANTS = [
    {"codec.kind": "stochastic", "trigger.kind": "dynamic"},
    {"codec.kind": "top-k", "trigger.kind": "clock"},
    {"problem.domain": "simplex", "problem.measurement_noise": 0.1},
    {"problem.domain": "ball", "algorithm.feedback": "one-point", "algorithm.delay": 2},
]

# Each recording has a process of its own, which has imported nothing for another.
PLAY = """
import io, os, runpy, sys
from contextlib import redirect_stdout, suppress

if sys.flags.optimize:
    sys.argv[1:] = ["agent", "--help"]
    with suppress(SystemExit), redirect_stdout(io.StringIO()):
        runpy.run_path("/usr/local/lib/light-agent.py")
import msgpack, zlib
from hushnet.agents.process.session import AgentSession
from hushnet.protocol.wire import control

for name, inputs in msgpack.load(open("/files/recordings", "rb")).items():
    if os.fork() == 0:
        session, actions = AgentSession("recording", None), []
        for given in inputs:
            is_frames = isinstance(given, list)
            receive = session.receive_frames if is_frames else session.receive
            actions += receive(given if is_frames else control.decode(given))
        reports = [one.encode() for one in actions if isinstance(one, control.Report)]
        print(name, len(reports), zlib.crc32(b"".join(reports)), sep=";")
        os._exit(0)
    os.wait()
"""


def scenarios():
    """Every built-in algorithm, and every example that has no plugin."""
    agreeing = hushnet.Scenario(agents=4)
    sharing = hushnet.Scenario.from_file(ROOT / "examples/dispatch/scenario.toml")
    for kind in hushnet.Algorithm.known_kinds():
        if (found := hushnet.Algorithm.find(kind)).is_built_in():
            base = sharing if found.shared else agreeing
            yield kind, base.with_settings({"algorithm": {"kind": kind}})
    for changes in VARIANTS:
        yield str(changes), agreeing.with_settings(changes)
    for file in sorted(ROOT.glob("examples/*/scenario.toml")):
        if not file.with_name("plugin.py").exists():
            yield f"examples/{file.parent.name}", hushnet.Scenario.from_file(file)


def record(scenario):
    """What agent 0 receives: a control message is bytes, and its peers' frames are a list."""
    network, inputs = MemoryNetwork(scenario.with_settings({"rounds": ROUNDS})), []
    session = network.processes[0].session
    receive, receive_frames = session.receive, session.receive_frames
    session.receive = lambda message: inputs.append(message.encode()) or receive(message)
    session.receive_frames = lambda frames: inputs.append(frames) or receive_frames(frames)
    with np.errstate(all="ignore"):
        network.play(ROUNDS)
    return inputs


def test_every_built_in_reports_the_same_bits_in_a_light_agent(name, tmp_path):
    recordings = {title: record(scenario) for title, scenario in scenarios()}
    (tmp_path / "recordings").write_bytes(msgpack.packb(recordings))
    run = ["run", "--rm", "--name", name, f"--volume={tmp_path}:/files:ro", "--entrypoint=python"]
    ordinary, light = (
        docker(*run, IMAGE, *flags, "-Wignore", "-c", PLAY) for flags in ([], ["-OO"])
    )
    assert light == ordinary
    played = [line.split(";")[:2] for line in light.splitlines()]
    assert played == [[title, str(ROUNDS)] for title in recordings]
