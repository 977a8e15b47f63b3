"""Runs what docs/paper.md and docs/regret.md say."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

import hushnet
from hushnet.cli.commands.options import parse_value
from hushnet.cli.main import main

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/paper.md").read_text(encoding="utf-8")


def table(heading):
    section = PAGE.split(f"## {heading}\n")[1].split("\n## ")[0]
    rows = [line.strip("| ").split(" | ") for line in section.splitlines() if line.startswith("| ")]
    return rows[1:]


def quoted(text):
    return re.findall(r"`([^`]+)`", text)


def test_table_1_has_every_row():
    expected = {"[13]", "[15]", "[16]", "[19]", "[24]", "[26]", "[27]", "This paper"}
    assert {row[0] for row in table("Table I")} == expected


@pytest.mark.parametrize("row", table("Table I"), ids=lambda row: row[0])
def test_a_row_of_table_1_runs_in_its_setting(row, tmp_path, capsys):
    _, network, constraints, feedback, triggering, kind, settings = row
    changes = [f"--set={change}" for change in ("rounds=60", *quoted(settings))]
    assert main(["simulate", "--json", f"--out={tmp_path / 'run'}", *changes]) == 0
    summary, run = json.loads(capsys.readouterr().out), hushnet.load(tmp_path / "run")
    algorithm = run.scenario.algorithm

    assert (summary["agents"] == 1) == (summary["messages"] == 0) == (network == "centralised")
    assert (run.q.size == 0) == (summary["average_violation"] == 0) == (constraints == "none")
    assert (run.b >= 1).all() == (constraints in ("Slater", "none"))
    model = feedback.split(",")[0]
    assert algorithm.feedback_models() == (model, "gradient" if "∇g" in feedback else model)
    assert (algorithm.delay > 0) == ("delayed" in feedback)
    assert run.triggered[1:].any() == (network == "distributed")
    assert (run.triggered.any() and not run.triggered.all()) == (triggering == "yes")
    assert (algorithm.kind == "primal-dual") == (row[0] in ("[24]", "[26]", "[27]", "This paper"))
    assert np.isfinite(hushnet.regret(run, 1).summary[f"{kind}_regret"])


@pytest.mark.parametrize("row", table("Schedules"), ids=lambda row: row[0])
def test_the_schedules_have_the_stated_defaults(row):
    algorithm = hushnet.Scenario(algorithm={"schedule": quoted(row[0])[0]}).algorithm
    for key, value in (default.split("=") for default in quoted(row[4])):
        assert getattr(algorithm, key) == parse_value(value)


def test_the_files_that_the_page_names_exist():
    paths = [text for text in quoted(re.sub(r"```.*?```", "", PAGE, flags=re.S)) if "/" in text]
    assert len(paths) > 10
    assert [path for path in paths if not (ROOT / path).exists()] == []


def test_the_regret_example_runs(capsys):
    page = (ROOT / "docs/regret.md").read_text(encoding="utf-8")
    exec(re.search(r"```python\n(.*?)```", page, re.S)[1], {})
    assert "over 200 rounds" in capsys.readouterr().out
