"""The coordinator on a network: the adapter between the world and the agent processes."""
