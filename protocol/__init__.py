"""What agents and the coordinator agree on: settings, messages, functions and streams."""
