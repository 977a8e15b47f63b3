import pytest

from tests.processes import Started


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
