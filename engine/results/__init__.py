"""A run's folder: publishing outputs, and reading them back."""
