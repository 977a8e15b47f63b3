"""The built-in algorithms. Each is a module named after its kind, loaded on first use."""
