"""The run store: a folder of .npy and JSON files. docs/results.md specifies it."""

FORMAT_VERSION = 1

MANIFEST = "run.json"
SCENARIO = "scenario.json"
EVENTS = "events.jsonl"
INPUTS = "inputs"
