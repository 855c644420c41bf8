"""Hadoop Streaming scripts."""
