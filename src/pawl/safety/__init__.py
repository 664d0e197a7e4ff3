"""The permission policy: which calls go ahead, which ask a person, and which are refused."""

from pawl.safety.guard import Guard

__all__ = ["Guard"]
