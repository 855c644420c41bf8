"""Runs that start by the clock, by new files, or by the success of another workflow."""
