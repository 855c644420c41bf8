"""What runs in the caller's process: it plans a run, hands out tasks and publishes results."""
