"""Text to value, in Python, SQL and Arrow. The three forms agree on every text."""
