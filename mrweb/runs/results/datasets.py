"""An output as a dataset, with files of its own: deleting the run takes nothing from it."""

from mrweb.accounts.models import User
from mrweb.datasets.models import Dataset
from mrweb.datasets.store import create_from_files, free_name
from mrweb.runs.models import Output
from mrweb.runs.results import downloads
from mrweb.runs.results.parts import Result, opened


def make_dataset(user: User, output: Output, name: str = "") -> Dataset:
    """Parquet keeps the columns' types, and takes back those that were in folder names."""
    result = Result.of(output)
    name = name or free_name(output.name)
    Dataset(name=name).full_clean()  # before the slow part
    description = f"The output {output.name} of run {output.run_id} of {output.run.name}."
    with opened(result) as (connection, scratch):
        if result.format == "parquet" and not result.partition_by:
            paths = [part.path for part in result.parts]
        else:
            paths = [scratch / f"{output.name}.parquet"]
            downloads.check_fits(result, "parquet")
            downloads.write(connection, result, "parquet", paths[0])
        files = {path.name: path for path in paths}
        return create_from_files(name, files, description=description, user=user)
