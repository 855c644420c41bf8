import pytest

from engine.workflow.text import parse


@pytest.fixture
def chain(run):
    """Runs one job of these steps over a file, and gives the result. Its output is `o`."""

    def run_chain(steps, content, file="in.csv", job=(), **options):
        steps = parse(f"steps: {steps}")["steps"] if isinstance(steps, str) else steps
        job = {
            "from": "t",
            "steps": [*steps, {"output": {"name": "o", "format": "parquet"}}],
        } | dict(job)
        return run(
            {"inputs": {"t": {"path": file}}, "jobs": {"a": job}}, {file: content}, **options
        )

    return run_chain
