"""Algorithm 1 on the paper's example, as a competent user of each other tool would write it.

Each `*_peer` module is a program that prints one JSON object. None imports hushnet, so they run
in the peers' own environment, and they are an independent check of its loss and violation.
"""
