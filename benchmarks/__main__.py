"""Generates data, runs mrweb and its peers on it, checks their answers and prints the figures."""

import argparse
import sys
from pathlib import Path

from benchmarks import chart, figures, harness, tables
from benchmarks.commands import HERE, PEERS
from benchmarks.timings import Timings
from benchmarks.workloads import WORKLOADS


def main(argv: list[str] | None = None) -> int:
    parser = _parser()
    args = parser.parse_args(argv)
    if args.scale <= 0 or args.repeats < 1:
        parser.error("--scale and --repeats must be above 0")
    data = args.data.resolve()
    timings = Timings(args.results or data / "results.json", args.scale)
    if args.generate:
        for name in args.workloads:
            print(WORKLOADS[name].data(data, args.scale))
        return 0
    succeeded = args.report or _run(args, data, timings)
    if not timings.all():
        parser.error(f"{timings.path} has no measurements at --scale {args.scale:g}")
    print(tables.markdown(timings))
    if args.chart:
        if not (ratios := list(figures.ratios(timings))):
            parser.error("--chart needs a workload measured with both mrweb and a peer")
        args.chart.parent.mkdir(parents=True, exist_ok=True)
        args.chart.write_text(chart.svg(ratios, timings.caption()), encoding="utf-8")
    return 0 if succeeded else 1


def _run(args: argparse.Namespace, data: Path, timings: Timings) -> bool:
    chosen = [WORKLOADS[name] for name in args.workloads]
    wanted = [peer for peer in args.peers if any(peer in one.peers for one in chosen)]
    installed = [peer for peer in wanted if _installed(peer)]
    succeeded = True
    for workload in chosen:
        if peers := [peer for peer in workload.peers if peer in installed]:
            succeeded &= harness.run(workload, peers, args.repeats, data, args.python, timings)
    return succeeded


def _installed(peer: str) -> bool:
    if missing := PEERS[peer].missing():
        harness.note(
            f"Skipping {peer}, which needs {' and '.join(missing)}. "
            "The Python packages are in the dependency group `benchmarks`."
        )
    return not missing


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    for flag, known in (("--workloads", WORKLOADS), ("--peers", PEERS)):
        choices = f"of {', '.join(known)} (default: all)"
        add(flag, nargs="+", choices=known, default=list(known), metavar="NAME", help=choices)
    add("--scale", type=float, default=1, help="the data's share of its full size (default: 1)")
    add("--repeats", type=int, default=3, metavar="N", help="runs of each peer (default: 3)")
    add(
        "--data",
        type=Path,
        default=HERE / "data",
        metavar="DIR",
        help="keeps the generated files (default: benchmarks/data)",
    )
    add(
        "--results",
        type=Path,
        metavar="FILE",
        help="the JSON file that runs add to (default: results.json in the data folder)",
    )
    add(
        "--python",
        # Not resolved: a virtual environment's interpreter is a link to the system's.
        type=lambda path: str(Path(path).absolute()),
        default=sys.executable,
        metavar="PATH",
        help="the interpreter for mrweb and DuckDB, if not this one",
    )
    add("--chart", type=Path, metavar="FILE", help="also draw the ratios into this SVG file")
    only = parser.add_mutually_exclusive_group().add_argument
    only("--generate", action="store_true", help="only generate the data")
    only("--report", action="store_true", help="only report the saved results")
    return parser


if __name__ == "__main__":
    sys.exit(main())
