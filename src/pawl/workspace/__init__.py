"""The files, the shell and its sandbox."""
