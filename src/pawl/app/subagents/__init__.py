"""Child sessions. `pawl.app.features.subagents` is how they join their parent."""
