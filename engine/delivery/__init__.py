"""Delivery: copying a run's published outputs to tables, folders and S3.

It works from `run.json` and the run's folder alone, so one that failed can be tried again alone.
"""
