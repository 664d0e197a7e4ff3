"""Small programs that run in processes of their own.

Each must start quickly in a bare interpreter, so they import nothing from pawl and little from the standard library.
"""
