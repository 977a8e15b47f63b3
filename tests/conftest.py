import signal

import pytest

from tests.processes import Started

# A shell's background job ignores Ctrl-C, and the commands under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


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
