"""Gives an algorithm its `me` and `now`, and checks and publishes what it returns."""
