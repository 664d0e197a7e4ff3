"""Workloads beyond the gauntlet's. `python -m benchmarks` runs them all."""
