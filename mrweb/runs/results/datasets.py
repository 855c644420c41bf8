"""An output as a dataset: a copy of one run's rows, or always those of the latest success."""

from collections.abc import Sequence
from contextlib import suppress

from django.core.exceptions import ValidationError

from engine import OutputError
from mrweb.accounts.models import User
from mrweb.datasets.models import Dataset
from mrweb.datasets.store import create_from_files, create_in_place, free_name
from mrweb.runs.models import Output


def make_dataset(user: User, output: Output, name: str = "") -> Dataset:
    """It has files of its own: deleting the run takes nothing from it."""
    name = name or free_name(output.name)
    Dataset(name=name).full_clean()  # before the slow part
    description = f"The output {output.name} of run {output.run_id} of {output.run.name}."
    with output.open().as_parquet() as paths:
        files = {path.name: path for path in paths}
        return create_from_files(name, files, description=description, user=user)


def follow(user: User, output: Output, name: str = "") -> Dataset:
    if output.run.workflow is None:
        raise ValidationError("This run has no workflow whose later runs could be followed.")
    name = name or free_name(output.name)
    return create_in_place(
        Dataset(name=name, workflow=output.run.workflow, output=output.name, created_by=user)
    )


def prepare_for_followers(outputs: Sequence[Output]) -> None:
    """Before the run is published, so that no page or schedule has to wait for a conversion."""
    for output in outputs:
        followers = Dataset.objects.filter(output__iexact=output.name).exclude(workflow=None)
        if followers.filter(workflow=output.run.workflow_id).exists():
            with suppress(OutputError, OSError):  # whoever reads the dataset is told
                output.parquet_folder()
