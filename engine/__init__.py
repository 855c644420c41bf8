"""The MapReduce engine.

`__all__` is for users. The other names here, with `events`, `design` and `hadoop`, are the API for
the command line and the web app, which import nothing else of the engine, and may change with them.
"""

from typing import TYPE_CHECKING

from engine.errors import OutputError, WorkflowError

if TYPE_CHECKING:
    from engine.code.policy import CodePolicy as CodePolicy
    from engine.code.sandbox.confine import obstacle as obstacle
    from engine.coordinator.preload import preload as preload
    from engine.coordinator.run import run
    from engine.delivery.delivering import deliver as deliver
    from engine.delivery.planning import described as described
    from engine.design.cases import Outcome as Outcome
    from engine.design.cases import cases_file as cases_file
    from engine.design.cases import run_cases as run_cases
    from engine.design.describe import explain as explain
    from engine.design.linting import chain_problems as chain_problems
    from engine.design.linting import lint as lint
    from engine.design.schema import document_schema as document_schema
    from engine.errors import FailureCode as FailureCode
    from engine.errors import Invalid as Invalid
    from engine.errors import Problem as Problem
    from engine.errors import Setting as Setting
    from engine.errors import nearest as nearest
    from engine.errors import remedy as remedy
    from engine.executors.forking import head_start as head_start
    from engine.executors.forking import warm_up as warm_up
    from engine.executors.process import Supervised as Supervised
    from engine.executors.process import Tethered as Tethered
    from engine.executors.process import loading as loading
    from engine.inputs import InputError as InputError
    from engine.inputs import Location as Location
    from engine.inputs import Source as Source
    from engine.inputs.detect.opening import open_input as open_input
    from engine.inputs.spec import PLACE_KEYS as PLACE_KEYS
    from engine.inputs.spec import FormatName as FormatName
    from engine.inputs.spec import InputSpec as InputSpec
    from engine.limits import WORKFLOW_BYTES as WORKFLOW_BYTES
    from engine.report import Amounts as Amounts
    from engine.report import BadRecordGroup as BadRecordGroup
    from engine.report import CheckReport as CheckReport
    from engine.report import Delivery as Delivery
    from engine.report import JobReport as JobReport
    from engine.report import PlanSummary as PlanSummary
    from engine.report import Report as Report
    from engine.results.charts import Choice as Choice
    from engine.results.export import Piece as Piece
    from engine.results.export import pieces_of as pieces_of
    from engine.results.folder import LOG as LOG
    from engine.results.reading import Output as Output
    from engine.results.reading import RunFolder as RunFolder
    from engine.results.tables import output_in as output_in
    from engine.results.tables import outputs_in as outputs_in
    from engine.results.tables import read as read
    from engine.results.tables import texts_of as texts_of
    from engine.sizes import show_size as show_size
    from engine.sql.types import is_numeric as is_numeric
    from engine.storage import connections as connections
    from engine.storage import durable as durable
    from engine.storage.cache import Cache as Cache
    from engine.storage.commits import SCRATCH as SCRATCH
    from engine.storage.files import StoredFile as StoredFile
    from engine.storage.listing import is_hidden as is_hidden
    from engine.storage.listing import list_files as list_files
    from engine.storage.s3 import is_s3 as is_s3
    from engine.trace.answer import Answer as Answer
    from engine.trace.answer import TraceError as TraceError
    from engine.trace.lines import lines_output as lines_output
    from engine.trace.lines import traced_lines as traced_lines
    from engine.trace.tracing import Question as Question
    from engine.trace.tracing import trace_run as trace_run
    from engine.workflow import bundling as bundling
    from engine.workflow import combining as combining
    from engine.workflow import edit as edit
    from engine.workflow import patching as patching
    from engine.workflow import text as text
    from engine.workflow.chains import expand as expand
    from engine.workflow.params import resolve_params as resolve_params
else:

    def __getattr__(name):
        """Makes an import above on its first use: a task process and a command need few of them."""
        import re

        source = __loader__.get_source(__name__)
        if found := re.search(rf"from (engine\S*) import {re.escape(name)}\b", source):
            return getattr(__import__(found[1], fromlist=[name]), name)
        raise AttributeError(f"module 'engine' has no attribute {name!r}")


__all__ = ["OutputError", "WorkflowError", "deliver", "read", "run"]
