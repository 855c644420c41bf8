"""Runs a fuzz test on a build of our C: fuzzing.py LIBRARY MODULE FIRST_SEED COUNT

It is a program of its own, since a sanitizer must be loaded before anything else.
"""

import importlib
import random
import sys

from engine import compiled


def main(library, module, first, count):
    compiled.built = lambda: library
    try_once = importlib.import_module(f"tests.engine.{module}_fuzzing").try_once
    for seed in range(int(first), int(first) + int(count)):
        try:
            try_once(random.Random(seed))
        except BaseException:
            print(f"At seed {seed}", file=sys.stderr)
            raise


if __name__ == "__main__":
    main(*sys.argv[1:])
