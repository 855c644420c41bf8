"""The measurements as Markdown tables, padded so that they read well in a terminal too."""

from collections.abc import Iterator

from benchmarks import targets
from benchmarks.commands import PEERS
from benchmarks.data import MB
from benchmarks.timings import Series, Timings
from benchmarks.workloads import WORKLOADS

Row = tuple[str, ...]


def markdown(timings: Timings) -> str:
    tables = (
        _table(
            ("Against", "Workload", "mrweb:", "Peer:", "Ratio:", "Target:", "Met"), _ratios(timings)
        ),
        _table(("Also", "Measured:", "Target:", "Met"), _checks(timings)),
        _table(
            (
                *("Workload", "Input:", "Program", "Runs:", "Median:", "Range:", "CPU:"),
                *("Memory, all:", "Largest process:"),
            ),
            _details(timings),
        ),
        timings.caption(),
    )
    return "\n\n".join(filter(None, tables))


def _ratios(timings: Timings) -> Iterator[Row]:
    for ratio in targets.ratios(timings):
        times = f"{ratio.ours:.2f} s", f"{ratio.theirs:.2f} s"
        figures = f"{ratio.value:.2f}×", f"≤ {ratio.target:g}×", _met(ratio.met)
        yield ratio.against, ratio.workload, *times, *figures


def _checks(timings: Timings) -> Iterator[Row]:
    for check, value in targets.checks(timings):
        shown = f"{value:.{0 if value >= 20 else 2}f}{check.unit}"
        target = f"{'≥' if check.at_least else '≤'} {check.target:g}{check.unit}"
        yield check.what, shown, target, _met(check.met_by(value))


def _details(timings: Timings) -> Iterator[Row]:
    measured = timings.all()
    for workload in WORKLOADS:
        for name, peer in PEERS.items():
            if series := measured.get(workload, {}).get(name):
                size = f"{series['input_bytes'] / MB:,.1f} MB"
                yield workload, size, peer.label, *_figures(timings, workload, name, series)


def _figures(timings: Timings, workload: str, peer: str, series: Series) -> Row:
    if series["problem"]:
        return "", series["problem"], "", "", "", ""
    seconds = [sample["seconds"] for sample in series["samples"]]
    return (
        str(len(seconds)),
        f"{timings.median(workload, peer):.2f} s",
        f"{min(seconds):.2f}–{max(seconds):.2f}",
        f"{timings.median(workload, peer, 'cpu_seconds'):.2f} s",
        f"{timings.peak(workload, peer, 'tree_bytes') / MB:,.0f} MB",
        f"{timings.peak(workload, peer, 'largest_bytes') / MB:,.0f} MB",
    )


def _met(met: bool) -> str:
    return "yes" if met else "**no**"


def _table(headings: Row, body: Iterator[Row]) -> str:
    """A heading that ends with a colon sets its column flush right."""
    rows = [tuple(heading.removesuffix(":") for heading in headings), *body]
    if len(rows) == 1:
        return ""
    columns = []
    for heading, cells in zip(headings, zip(*rows, strict=True), strict=True):
        width, right = max(map(len, cells)), heading.endswith(":")
        padded = [cell.rjust(width) if right else cell.ljust(width) for cell in cells]
        columns.append([padded[0], "-" * (width - right) + ":" * right, *padded[1:]])
    return "\n".join(f"| {' | '.join(row)} |" for row in zip(*columns, strict=True))
