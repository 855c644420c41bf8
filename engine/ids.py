"""The identities of inputs, jobs and channels. As text, each is what users call it."""

from typing import Literal

from engine.frozen import frozen

PREVIOUS = "previous"


@frozen
class InputId:
    name: str
    producer = None

    def __str__(self) -> str:
        return self.name


@frozen
class JobId:
    name: str
    #: The job whose loop this one is in.
    loop: "JobId | None" = None

    @property
    def outermost(self) -> "JobId":
        return self.loop or self

    def __str__(self) -> str:
        return f"{self.loop}/{self.name}" if self.loop else self.name


@frozen
class Channel:
    """Rows that one stage writes to scratch files, and later stages read.

    Other jobs read a job's `rows`, which leave its last step, and each `output`. A loop's jobs read
    `previous`, which is the `seed` in the first round. The rest are the job's own: its loop's
    `result`, and the rows of a `shuffle`, those of a join's other `side`, and a `clustered` copy.
    """

    job: JobId
    kind: Literal["rows", "output", "previous", "seed", "result", "shuffle", "side", "clustered"]
    #: The output's name in lower case, or which shuffle it is: 2.1 is the first of step 2.
    label: str | int | None = None

    @property
    def producer(self) -> JobId | None:
        """The job that must succeed before another can read this."""
        return self.job if self.kind in ("rows", "output") else None

    @property
    def is_shuffle(self) -> bool:
        """It has one reader, after which its files can go."""
        return self.kind in ("shuffle", "side", "clustered")

    def __str__(self) -> str:
        if self.kind == "previous":
            return f"{self.job}/{PREVIOUS}"
        return f"{self.job}.{self.label}" if self.kind == "output" else str(self.job)


#: What a job can name in `from` or `with`.
Ref = InputId | Channel
