"""What this server lets users' code do, in runs and previews alike."""

from dataclasses import replace
from pathlib import Path

from django.conf import settings

import engine
from mrweb.vault.models import Secret


def code_policy() -> "engine.CodePolicy":
    datasets = (folder for folder in settings.DATASET_FOLDERS if folder not in settings.CODE_READS)
    return engine.CodePolicy(
        confined=settings.SANDBOX,
        reads=tuple(settings.CODE_READS),
        hidden=(settings.DATA_DIR, *datasets, Path(".env").resolve()),
        network=settings.CODE_NETWORK,
        secrets={each.name.lower(): each.value for each in Secret.objects.all() if each.value},
        missing_secret="Ask an admin to add it, under Admin → Secrets.",
    )


def policy_for_checks() -> "engine.CodePolicy":
    """A check runs no code, so it needs only the secrets' names."""
    policy = code_policy()
    return replace(policy, secrets=dict.fromkeys(policy.secrets, ""))
