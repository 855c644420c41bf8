import pytest


@pytest.fixture
def rerun(run):
    def again(document, files=None, **options):
        result = run(document, files, out=run.folder / "out", overwrite=True, **options)
        assert result.report["status"] == "succeeded", result.errors()
        return result

    return again
