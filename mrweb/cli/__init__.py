import argparse

from mrweb.cli import server


def main() -> int:
    parser = argparse.ArgumentParser(prog="mrweb")
    server.add_commands(parser.add_subparsers(required=True))
    args = parser.parse_args()
    return int(args.handler(args))
