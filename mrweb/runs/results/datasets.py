"""An output as a dataset, with files of its own: deleting the run takes nothing from it."""

from mrweb.accounts.models import User
from mrweb.datasets.models import Dataset
from mrweb.datasets.store import create_from_files, free_name
from mrweb.runs.models import Output


def make_dataset(user: User, output: Output, name: str = "") -> Dataset:
    name = name or free_name(output.name)
    Dataset(name=name).full_clean()  # before the slow part
    description = f"The output {output.name} of run {output.run_id} of {output.run.name}."
    with output.open().as_parquet() as paths:
        files = {path.name: path for path in paths}
        return create_from_files(name, files, description=description, user=user)
