"""Servers of the Model Context Protocol.

The `mcp` package is slow to import, so `server` loads `connection`, and all that uses the package with it, in a thread
and only when a server must really be reached.
"""
