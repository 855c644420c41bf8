"""What several steps share in turning their settings into operations."""
