import os
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

from django.conf import settings

from mrweb import cache, storage
from mrweb.datasets.models import Dataset
from mrweb.runs.models import Run

LARGEST = 10
PARTS = {
    "Uploaded datasets": "datasets",
    "Runs": "runs",
    "Cache, besides what it shares with runs": cache.FOLDER,
    "SQLite database": f"{storage.DATABASE}*",
    "Copies made before upgrades": "backups",
    "Temporary files": storage.TEMPORARY,
}


def report() -> dict[str, Any]:
    data = Path(settings.DATA_DIR)
    seen: set[int] = set()
    return {
        "folder": data,
        "disk": shutil.disk_usage(data),
        "parts": {
            part: sum(_size(path, seen) for path in data.glob(pattern))
            for part, pattern in PARTS.items()
        },
        "cache": {"size": cache.shared().size(), "limit": settings.CACHE_SIZE},
        "datasets": Dataset.objects.filter(path="", table="", output="").order_by("-bytes")[
            :LARGEST
        ],
        "runs": Run.objects.listed().filter(stored_bytes__gt=0).order_by("-stored_bytes")[:LARGEST],
    }


def _size(path: Path, seen: set[int]) -> int:
    """Counts a file once, however many hard links it has."""
    below = (Path(folder, name) for folder, _, names in os.walk(path) for name in names)
    total = 0
    for file in below if path.is_dir() else [path]:
        with suppress(FileNotFoundError):
            status = file.lstat()
            if status.st_ino not in seen:
                seen.add(status.st_ino)
                total += status.st_size
    return total
