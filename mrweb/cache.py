"""The server's one cache of results, which all its workflows and workers share."""

from pathlib import Path

from django.conf import settings

from engine import Cache

FOLDER = "cache"


def shared() -> Cache:
    return Cache(Path(settings.DATA_DIR, FOLDER), settings.CACHE_SIZE)
