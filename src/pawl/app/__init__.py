"""Config and wiring: the one layer that knows every concrete part."""
