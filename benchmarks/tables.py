"""Time and memory against a table's length: python -m benchmarks.tables

Each size is one `hushnet simulate` of every row, from the CSV file to the stored run. If the cost
is linear, each further row costs the same at every size.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from benchmarks.measuring import Finished, Program, finish

FEATURES = 8
SITES = 50


def table(rows: int) -> pd.DataFrame:
    generator = np.random.default_rng(0)
    standard = generator.normal(size=(rows, FEATURES))
    frame = pd.DataFrame(standard * np.logspace(-2, 3, FEATURES)).add_prefix("sensor")
    frame["load"] = standard.sum(axis=1) + generator.normal(size=rows)
    frame["site"] = np.resize([f"site{k}" for k in range(SITES)], rows)
    return frame.round(5)


def write_csv(frame: pd.DataFrame, path: Path) -> None:
    """Arrow writes a million rows many times faster than pandas does."""
    unquoted = pyarrow.csv.WriteOptions(quoting_style="none")
    pyarrow.csv.write_csv(pa.Table.from_pandas(frame), path, unquoted)


def measure(frame: pd.DataFrame) -> Finished:
    with tempfile.TemporaryDirectory() as folder:
        write_csv(frame, path := Path(folder, "table.csv"))
        problem = {"kind": "table", "path": path, "target": "load", "site": "site"}
        argv = [sys.executable, "-m", "hushnet", "simulate", "--json", f"--out={folder}/run"]
        argv += [f"--set=problem.{key}={value}" for key, value in problem.items()]
        finished = finish(Program("hushnet", argv), weigh=True)
    if json.loads(finished.output)["problem"]["table"]["used"] != len(frame):
        sys.exit("the run did not use every row")
    return finished


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000, help="the longest table")
    longest = table(parser.parse_args().rows)
    print("| Rows | Seconds | Peak MB | µs a further row | Bytes a further row |")
    print("|---|---|---|---|---|")
    before = None
    for rows in (len(longest) // share for share in (4, 2, 1)):
        now, further = measure(longest[:rows]), " | "
        if before:
            seconds = (now.seconds - before.seconds) / (rows / 2)
            memory = (now.peak_memory - before.peak_memory) / (rows / 2)
            further = f"{1e6 * seconds:.1f} | {memory:.0f}"
        print(f"| {rows:,} | {now.seconds:.1f} | {now.peak_memory / 1e6:.0f} | {further} |")
        before = now


if __name__ == "__main__":
    main()
