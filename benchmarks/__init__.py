"""pyconv's benchmarks. Run `python -m benchmarks --help` from the repository.

`suites` say what to measure, `harness` measures and reports it, and `engines` adapt each library.
Imports run in that order.
"""
