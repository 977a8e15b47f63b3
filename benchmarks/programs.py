"""How hushnet and each peer are started, and how their progress is read."""

import json
import os
import shutil
import socket
import sys
import sysconfig
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import httpx

from benchmarks.measuring import NotMeasured, Program, Steady, finish, watch

Settings = Mapping[str, object]
Summary = dict[str, float]

# A horizon that no watched run reaches.
ENDLESS = 100_000

MPI_OVER_LOOPBACK_TCP = {
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "tcp,self",
    "OMPI_MCA_btl_tcp_if_include": "127.0.0.0/8",
    "OMPI_MCA_oob_tcp_if_include": "127.0.0.0/8",
    # With more ranks than cores, a waiting rank must yield its core and not busy-wait.
    "OMPI_MCA_mpi_yield_when_idle": "1",
    "OPENBLAS_NUM_THREADS": "1",
}


def hushnet(*arguments: str | Path, settings: Settings | None = None) -> Program:
    """A command of the hushnet that is installed beside this interpreter."""
    overrides = [f"--set={key}={value}" for key, value in (settings or {}).items()]
    script = Path(sysconfig.get_path("scripts"), "hushnet")
    return Program("hushnet", [script, *arguments, *overrides])


def simulate(settings: Settings, *options: str, weigh: bool = False) -> Summary:
    with tempfile.TemporaryDirectory() as scratch:
        program = hushnet("simulate", "--json", f"--out={scratch}/run", *options, settings=settings)
        finished = finish(program, weigh=weigh)
    return {**json.loads(finished.output), "peak_memory": finished.peak_memory}


def watch_testbed(
    settings: Settings, agents_per_process: int, warm_up: int, seconds: float, *options: str
) -> Steady:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"

    with tempfile.TemporaryDirectory() as scratch, httpx.Client(trust_env=False) as client:

        def round_now() -> int:
            try:
                status = client.get(f"http://{address}/api/status").raise_for_status()
            except httpx.HTTPError:
                return 0
            return int(status.json()["round"])

        options += (
            f"--out={scratch}/run",
            f"--http={address}",
            f"--agents-per-process={agents_per_process}",
        )
        program = hushnet("run", "--json", *options, settings={**settings, "rounds": ENDLESS})
        return watch(program, round_now, warm_up, seconds)


@dataclass(frozen=True)
class Peers:
    """The programs in `benchmarks.peers`, and the interpreter that has their packages."""

    python: str

    def version(self, package: str) -> str:
        """Raises NotMeasured, with the remedy, if the package is missing."""
        probe = (
            "from importlib.metadata import distributions\n"
            f"for found in distributions(name={package!r}): print(found.version)"
        )
        found = finish(Program("The peers' Python", [self.python, "-c", probe])).output.split()
        if not found:
            raise NotMeasured(
                f"{package} is missing: install benchmarks/requirements.txt in a virtual"
                " environment, and name its interpreter with --peers-python"
            )
        return found[0]

    def simulate(self, package: str, options: Settings) -> Summary:
        if package == "numpy":
            # The NumPy script needs no extra package, so it uses hushnet's Python and NumPy.
            python = sys.executable
        else:
            self.version(package)
            python = self.python
        return _summary(Program(package, [python, *_module(package, options)]))

    def run_ranks(self, package: str, agents: int, rounds: int) -> Summary:
        with tempfile.TemporaryDirectory() as scratch:
            return _summary(self._mpirun(package, agents, {"rounds": rounds}, Path(scratch)))

    def watch_ranks(self, package: str, agents: int, warm_up: int, seconds: float) -> Steady:
        with tempfile.TemporaryDirectory() as scratch:
            progress = Path(scratch, "round")
            progress.write_bytes(bytes(8))
            options = {"rounds": ENDLESS * 100, "progress": progress}
            program = self._mpirun(package, agents, options, Path(scratch))

            def round_now() -> int:
                return int.from_bytes(progress.read_bytes(), sys.byteorder)

            return watch(program, round_now, warm_up, seconds)

    def _mpirun(self, package: str, agents: int, options: Settings, home: Path) -> Program:
        self.version(package)
        if shutil.which("mpirun") is None:
            raise NotMeasured("mpirun is missing: install Open MPI (Debian: openmpi-bin)")
        # Open MPI does not want to be run as root.
        user = "nobody" if os.geteuid() == 0 else None
        if user:
            for path in [home, *home.iterdir()]:
                shutil.chown(path, user)
        launcher = ["mpirun", "-n", str(agents), "--oversubscribe", "--bind-to", "none"]
        return Program(
            f"{package} (as the user {user})" if user else package,
            [*launcher, self.python, *_module(package, options)],
            {**MPI_OVER_LOOPBACK_TCP, "HOME": str(home)},
            user,
        )


def _module(package: str, options: Settings) -> list[str]:
    flags = [f"--{name}={value}" for name, value in options.items()]
    return ["-m", f"benchmarks.peers.{package}_peer", *flags]


def _summary(program: Program) -> Summary:
    return dict(json.loads(finish(program).output))
