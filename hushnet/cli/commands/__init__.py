"""One module for each command, with a docstring, `configure(parser)` and `main(arguments)`.

All are imported for `hushnet --help`, so each imports anything heavy inside `main`.
"""

ORDER = (
    *("run", "simulate", "inspect", "resume", "replay", "export", "regret", "report"),
    *("fault", "pace", "top", "sweep", "reproduce", "compare", "algorithms"),
    *("coordinator", "agent", "key"),
)
