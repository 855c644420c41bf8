"""A run's outputs as downloads and as datasets."""
