"""Runs every benchmark in turn. The peers come from $PEERS: see gauntlet/README.md."""

import subprocess
import sys

PEERS = "-a pawl -a opencode -a pi -a codex"
OWN = ("wide", "terminal", "serve", "links", "reports", "batch")

for command in (f"gauntlet speed {PEERS}", *(f"benchmarks.{name}" for name in OWN)):
    print(f"\n$ python -m {command}", flush=True)
    subprocess.run([sys.executable, "-m", *command.split()], check=False)
