"""Small programs that run in processes of their own.

Each starts in a bare interpreter, in under 10 ms, so they import nothing from pawl and little from the standard library.
"""
