"""Takes what earlier runs computed in place of computing it again, with the same result.

Nothing is ever updated or invalidated. A result is filed under a key that hashes all it depends on,
so after any change it is simply not found. `jobs` reuses whole jobs, `tasks` one job's share of one
task, `merges` the start of a reduce, and `unpacking` and `opening` what is slow to decode. `memory`
has what they share.
"""
