"""The formats. Each reads a split with the settings that it is given, and never guesses.

A format's `parse` takes a ReadContext and gives Parsed; both are in `base`.
"""
