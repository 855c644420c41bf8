"""Mappers, combiners and reducers in Python."""
