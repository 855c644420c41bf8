"""Programs that do the same work as the workflows. Each takes INPUT and OUT, and runs alone."""
