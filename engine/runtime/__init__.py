"""Runs a plan: the coordinator schedules and publishes, and workers run tasks."""
