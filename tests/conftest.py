import signal

import pytest

import hushnet.protocol.config.scenario  # noqa: F401
from hushnet.protocol.config.algorithms import AlgorithmSettings
from hushnet.protocol.config.base import Kinded
from tests.helpers.processes import Started

# A shell's background job ignores Ctrl-C, and the commands under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

# A built-in registers itself only once, so it must do so before the fixture below saves the kinds.
for kind in AlgorithmSettings.known_kinds():
    AlgorithmSettings.find(kind)

# These wait for real processes with deadlines, so they never run beside each other.
ONE_AT_A_TIME = {"dashboard", "failures", "interruptions", "live_commands", "network", "security"}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """With `--dist loadgroup`, each other file stays on one worker, and so shares its fixtures."""
    for item in items:
        name = item.path.stem.removeprefix("test_")
        item.add_marker(pytest.mark.xdist_group("processes" if name in ONE_AT_A_TIME else name))


@pytest.fixture(autouse=True)
def _forget_the_tests_plugins():
    """Many tests define the same kinds."""
    before = {part: dict(part.kinds) for part in Kinded.__subclasses__()}
    yield
    for part, kinds in before.items():
        part.kinds = kinds


@pytest.fixture
def start(tmp_path):
    """Starts hushnet commands in the test's folder, and ends whatever is left of them."""
    started = []

    def start(*arguments, **options):
        if arguments[0] in ("run", "coordinator", "resume") and "--http" not in arguments:
            arguments = (*arguments, "--http", "127.0.0.1:0")
        started.append(Started(tmp_path, len(started), arguments, **options))
        return started[-1]

    yield start
    for command in started:
        command.kill()
