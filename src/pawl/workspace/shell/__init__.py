"""Runs commands so that none can hang pawl, flood it or outlive it."""

from pawl.workspace.shell.jobs import JobInfo
from pawl.workspace.shell.launch import tethered
from pawl.workspace.shell.shell import Shell

__all__ = ["JobInfo", "Shell", "tethered"]
