"""The workflow document: reading it, writing it, and checking names, columns and types."""
