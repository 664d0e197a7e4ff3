"""The tools that a model can call, one to a file."""
