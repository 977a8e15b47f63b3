"""What only the world knows: the adversary, graphs, faults, metrics and the record."""
