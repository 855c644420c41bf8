"""The measurements as Markdown tables, padded so that they read well in a terminal too."""

from collections.abc import Iterator

from benchmarks import figures
from benchmarks.commands import PEERS
from benchmarks.data import MB
from benchmarks.timings import Series, Timings
from benchmarks.workloads import WORKLOADS

Row = tuple[str, ...]


def markdown(timings: Timings) -> str:
    tables = (
        _table(("Against", "Workload", "mrweb:", "Peer:", "Ratio:"), _ratios(timings)),
        _table(("Also", "Measured:"), _checks(timings)),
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
    for ratio in figures.ratios(timings):
        times = f"{ratio.ours:.2f} s", f"{ratio.theirs:.2f} s"
        yield ratio.against, ratio.workload, *times, f"{ratio.value:.2f}×"


def _checks(timings: Timings) -> Iterator[Row]:
    for check, value in figures.checks(timings):
        yield check.what, f"{value:.{0 if value >= 20 else 2}f}{check.unit}"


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
