"""What runs in a task process: one split or partition, through its jobs' operations."""
