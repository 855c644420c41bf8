"""For a process that forks for each run."""

import importlib

from pydantic import BaseModel

from engine.inputs.detect.opening import DETECTORS
from engine.inputs.read import PARSERS
from engine.inputs.spec import InputSpec
from engine.steps.registry import KINDS
from engine.workflow.spec import JobSpec, WorkflowSpec

_MODULES = (
    "engine.coordinator.run",
    "pyarrow.compute",
    "pyarrow.parquet",
    "psutil",
)


def preload() -> None:
    """What is loaded once, before any fork, costs a run nothing. DuckDB must stay unopened."""
    for module in (*_MODULES, *PARSERS.values(), *DETECTORS.values()):
        importlib.import_module(module)
    models: list[type[BaseModel]] = [WorkflowSpec, JobSpec, InputSpec, *KINDS.values()]
    for model in models:
        model.model_rebuild()
