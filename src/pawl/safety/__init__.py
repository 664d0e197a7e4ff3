"""Decides what a call may do."""
