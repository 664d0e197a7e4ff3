"""Black-box cases and speed workloads for coding agents, against a scripted model. See README.md."""
