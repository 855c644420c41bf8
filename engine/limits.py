"""Limits on workflows and runs. docs/limits.md states each; those on files are in `inputs`."""

WORKFLOW_BYTES = 2_000_000
YAML_ALIASES = 1_000
#: Values in a document once its aliases are expanded.
DOCUMENT_VALUES = 200_000
DOCUMENT_DEPTH = 40
NAME_LENGTH = 100
JOBS = 500
STEPS_A_JOB = 200
#: Of chains that use chains, and of files that include files.
CHAIN_DEPTH = 20
#: All the steps that a workflow's chains stand for, with their code.
EXPANDED_BYTES = 10_000_000
#: A value that an expression makes of constants alone, as text.
CONSTANT_BYTES = 32 << 20
ROUNDS = 100_000
PARTITIONS = 1_024
COUNTERS_A_JOB = 1_000
PARTITION_VALUES = 10_000
#: The columns that a pivot may make.
PIVOT_COLUMNS = 1_000
#: The offending rows that are kept of one check.
OFFENDERS = 1_000
#: What a workbook's sheet holds: rows below the header, columns, and UTF-16 units in a cell.
SHEET_ROWS, SHEET_COLUMNS, CELL_LENGTH = 1_048_575, 16_384, 32_767
#: What file systems allow in a folder's name.
FOLDER_NAME_BYTES = 255
#: Unless a run sets another limit.
TASK_MEMORY = 512 << 20
#: How often a run starts again because an input was replaced.
RESTARTS = 8
ATTEMPTS = 4
TASK_LOG_BYTES = 100_000
RUN_LOG_BYTES = 5_000_000
WARNINGS = 200

TOO_MANY_COUNTERS = (
    f"a job can have at most {COUNTERS_A_JOB:,} counters. To count by a value, use aggregate."
)


def too_many_folders(columns: tuple[str, ...]) -> str:
    return (
        f"partition_by {', '.join(columns)} has more than {PARTITION_VALUES:,} values. "
        "Partition by something coarser, such as the day."
    )
