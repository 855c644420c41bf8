"""From run to run: a workflow's history, and the comparison of two runs."""
