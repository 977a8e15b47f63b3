"""Many runs at once: `sweep`, `reproduce` and `compare`, and the machinery that they share."""
