"""Runs users' code on a task's rows."""
