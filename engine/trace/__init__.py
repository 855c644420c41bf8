"""From an output's row to the input's lines, and back, by running parts of the run again.

`graph` divides the jobs into segments, `boundaries` says which rows bear on which at the end of
each, and `backward` and `forward` walk them. Every pass is an ordinary plan, run by `replay`.
"""
