"""An output as one file over HTTP."""

import threading
from functools import lru_cache, partial

from django.http import HttpRequest, HttpResponseBase, StreamingHttpResponse

from engine import Output
from mrweb import turns
from mrweb.runs.results import conversions, ranges

# Each format's file extension and media type.
FORMATS = {
    "csv": ("csv", "text/csv; charset=utf-8"),
    "tsv": ("tsv", "text/tab-separated-values; charset=utf-8"),
    "jsonl": ("jsonl", "application/jsonl"),
    "parquet": ("parquet", "application/vnd.apache.parquet"),
    "xlsx": ("xlsx", "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"),
    "spreadsheet_csv": ("csv", "text/csv; charset=utf-8"),
    "spreadsheet_tsv": ("tsv", "text/tab-separated-values; charset=utf-8"),
    "lines": ("txt", "text/plain; charset=utf-8"),
}


def respond(request: HttpRequest, output: Output, format: str) -> HttpResponseBase:
    """What the format can't hold is refused here, before any bytes are sent."""
    lock = _planning(output, format)
    with turns.given_up():
        lock.acquire()
    try:
        pieces = output.pieces(format)
    finally:
        lock.release()
    media_type = FORMATS[format][1]
    if pieces is not None:
        return ranges.respond(request, pieces, media_type)
    chunks = conversions.bounded((output, format), partial(output.converted, format))
    return StreamingHttpResponse(chunks, media_type, headers={"Accept-Ranges": "none"})


@lru_cache
def _planning(output: Output, format: str) -> threading.Lock:
    """A plan may read the whole output, so a crowd waits for one of them to make it."""
    return threading.Lock()
