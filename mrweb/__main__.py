import sys
from pathlib import Path

if __name__ == "__main__":
    # `python -m` searches the working folder first, where a user may have an engine.py.
    if not sys.flags.safe_path:
        sys.path[:] = [*sys.path[1:], str(Path(__file__).parents[1])]
    from mrweb.cli import program

    raise SystemExit(program())
