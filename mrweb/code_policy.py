"""What this server lets users' code do, in runs and previews alike."""

from pathlib import Path

from django.conf import settings

import engine


def code_policy() -> "engine.CodePolicy":
    return engine.CodePolicy(
        confined=settings.SANDBOX,
        reads=tuple(settings.CODE_READS),
        hidden=(settings.DATA_DIR, *settings.DATASET_FOLDERS, Path(".env").resolve()),
        network=settings.CODE_NETWORK,
    )
