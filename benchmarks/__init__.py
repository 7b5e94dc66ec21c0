"""Races between pyconv and its peers. Run `python -m benchmarks --help` from the repository."""
