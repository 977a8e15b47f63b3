"""`docker compose up`, when nothing goes wrong."""

import os
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

import hushnet
from tests.docker.containers import (
    CHATTY_RING,
    IMAGE,
    ROOT,
    assert_equals_simulation,
    both_composes,
    docker,
    inspect,
    wait_for,
    works,
)
from tests.helpers.processes import assert_same_run, free_port
from tests.helpers.support import require

pytestmark = pytest.mark.docker


def count_neighbours(container):
    """The container's dynamic ARP entries, and the addresses that it is connected to."""
    script = "ip -4 neighbour show; echo =; ss -Htn4 state established"
    entries, _, sockets = docker("exec", container, "sh", "-c", script).partition("=")
    dynamic = sum("PERMANENT" not in entry for entry in entries.splitlines())
    peers = {line.split()[3].rpartition(":")[0] for line in sockets.strip().splitlines()}
    return dynamic, len(peers)


@pytest.mark.timeout(1800)
def test_100_containers_equal_the_simulator_and_fit_a_stock_arp_table(project):
    rounds = int(os.environ.get("HUSHNET_TEST_ROUNDS", 100))
    project.up({"rounds": rounds}, rate=2)
    project.advance(30, seconds=400)
    project.request("POST", "/api/pace", json={"paused": True})
    containers = project.containers("agent") + project.containers("coordinator")
    with ThreadPoolExecutor(2) as pool:
        dynamic, peers = map(sum, zip(*pool.map(count_neighbours, containers), strict=True))
    print(f"{dynamic} dynamic ARP entries for {peers} connected pairs")
    assert len(containers) == 101
    assert peers > 1024, "too few links to overflow the table, so the count proves nothing"
    assert dynamic < 512

    project.request("POST", "/api/pace", json={"paused": False})
    project.hurry()
    run = project.finish(seconds=900)
    assert run.x.shape == (rounds, 100, 10)
    assert_equals_simulation(run)


@both_composes
def test_a_run_ends_with_the_page_up_and_a_second_never_overwrites_it(project):
    project.up({"rounds": 60}, agents=4, rate="")
    first = project.finish()
    assert first.x.shape == (60, 4, 10)
    assert_equals_simulation(first)
    project.wait_for_agents_to_exit()
    assert project.status()["round"] == 60
    assert "<html" in project.request("GET", "/").text.lower()
    assert project.url in project.compose("logs", "coordinator")

    project.compose("stop")
    stored = {file: file.read_bytes() for file in first.path.iterdir()}
    project.compose("up", "--detach")
    wait_for(lambda: len(project.folders()) == 2, "a second run")
    assert_equals_simulation(project.finish())
    assert stored == {file: file.read_bytes() for file in first.path.iterdir()}


def test_agents_are_confined_and_results_belong_to_the_checkouts_owner(project, tmp_path):
    owner = os.getuid() or 4321
    project.use_checkout(tmp_path / "checkout", owner)
    project.up({"rounds": 300}, agents=2)
    project.advance(1)

    agent, coordinator = project.agent(0), project.containers("coordinator")[0]
    for container in (agent["host"], coordinator):
        processes = docker("top", container, "-o", "pid,uid").splitlines()[1:]
        assert "0" not in {process.split()[1] for process in processes}
    privileges = docker("exec", agent["host"], "cat", f"/proc/{agent['pid']}/status")
    assert "CapBnd:\t0000000000000000" in privileges
    # Agents run these files as root.
    owners = docker("exec", coordinator, "find", "/shared", "-printf", "%U\n")
    assert set(owners.split()) == {"65533"}
    (network,) = inspect(agent["host"])[0]["NetworkSettings"]["Networks"]
    assert inspect(network)[0]["Internal"]
    assert docker("port", coordinator) == f"8000/tcp -> 127.0.0.1:{project.port}"

    project.hurry()
    project.finish()
    assert {path.stat().st_uid for path in (project.runs, *project.runs.rglob("*"))} == {owner}


def test_containers_with_random_mac_addresses_reach_each_other_without_arp(name):
    """Docker 28 and later choose MAC addresses at random."""
    docker("network", "create", "--internal", name)
    containers = [f"{name}-{i}" for i in range(2)]
    serve = "exec python -m http.server --directory /tmp 7000"
    try:
        for i, container in enumerate(containers):
            script = f"ip link set eth0 address 06:00:00:00:00:0{i} && pin-neighbours 8 && {serve}"
            options = ["--name", container, "--network", name, "--cap-add", "NET_ADMIN"]
            docker("run", "--detach", *options, "--entrypoint", "sh", IMAGE, "-c", script)
        for container in containers:
            wait_for(lambda c=container: "Serving" in docker("logs", c), "the server")
        connect = f"import socket; socket.create_connection(('{containers[1]}', 7000), 5)"
        docker("exec", containers[0], "python", "-c", connect)
        assert [count_neighbours(container)[0] for container in containers] == [0, 0]
    finally:
        docker("rm", "--force", *containers, check=False)
        docker("network", "rm", name)


@pytest.mark.parametrize(
    ("variables", "message"),
    [({"scenario": "missing.toml"}, "HUSHNET_FILES"), ({"set": "algorithm.tua0=1"}, "tua0")],
    ids=["missing file", "mistyped key"],
)
def test_bad_input_is_named_and_nothing_restarts_for_ever(project, variables, message):
    project.up({}, agents=1, give_up=2, **variables)
    coordinator = project.containers("coordinator")[0]
    wait_for(lambda: inspect(coordinator)[0]["State"]["Status"] == "exited", "the last try")
    assert inspect(coordinator)[0]["State"]["ExitCode"] == 2
    project.wait_for_agents_to_exit()
    logs = project.compose("logs")
    assert message in logs
    assert "Traceback" not in logs


def test_the_prometheus_profile_scrapes_the_run(project):
    image = "hushnet-stand-in/prometheus"
    require(works("docker", "image", "inspect", image), "needs the stand-in from .ci/images")
    port = free_port()
    project.env["COMPOSE_PROFILES"] = "prometheus"
    settings = {"rounds": 40, **CHATTY_RING}
    project.up(settings, agents=3, rate="", prometheus_image=image, prometheus_port=port)
    stored = {str(i): total for i, total in project.finish().per_agent()["bytes"].items()}

    def scraped():
        query = {"query": "hushnet_agent_sent_bytes_total"}
        reply = httpx.get(f"http://127.0.0.1:{port}/api/v1/query", params=query, trust_env=False)
        series = reply.json()["data"]["result"] if reply.is_success else []
        return {one["metric"]["agent"]: float(one["value"][1]) for one in series}

    wait_for(lambda: scraped() == stored, "Prometheus to hold the stored totals")


@pytest.mark.parametrize(
    "example", ["topology", "logistic", "tracking", "own_problem", "own_algorithm"]
)
def test_users_files_and_plugins_run_in_containers(project, example):
    folder, plugins = ROOT / "examples" / example, ""
    if (folder / "plugin.py").exists():
        hushnet.load_plugin(folder / "plugin.py")
        plugins = "plugin.py"
    scenario = hushnet.Scenario.from_file(folder / "scenario.toml").with_settings({"rounds": 40})
    simulated = hushnet.simulate(scenario)
    files = {"files": folder, "scenario": "scenario.toml", "plugins": plugins}
    project.up({"rounds": 40}, agents=len(simulated.names), rate="", **files)
    run = project.finish()
    assert run.names == simulated.names
    assert_same_run(run, simulated)
