"""The sections of a scenario. Importing this package registers every built-in kind."""

from hushnet.protocol.config import algorithms, dispatch, faults, files, graphs, problems, sending

__all__ = ["algorithms", "dispatch", "faults", "files", "graphs", "problems", "sending"]
