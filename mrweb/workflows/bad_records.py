"""The offer on the page of a run that a bad record stopped."""

from django.core.exceptions import ValidationError
from django.db import transaction

from engine import edit
from mrweb.accounts.models import User
from mrweb.runs import submission
from mrweb.runs.models import Run
from mrweb.workflows.saving import save_document

#: Enough for stray lines, and too few to hide a format that doesn't fit a large file.
ALLOWED = 100


def allow_and_rerun(user: User, run: Run) -> Run:
    """Lets each job set records aside, or ten times as many as a failed one could before."""
    if run.workflow is None:
        raise ValidationError("This run's workflow has been deleted.")
    failed = {
        job.name for job in run.jobs.all() if "bad_records" in (job.report.get("error") or "")
    }
    with transaction.atomic():
        document = submission.current_document(run.workflow)
        jobs = [job for id_, job in edit.jobs(document) if id_.partition("/")[0] in failed]
        holders = [job for job in jobs if "bad_records" in job]
        for holder in holders if len(holders) == len(jobs) else [*holders, document]:
            allowed = holder.get("bad_records")
            holder["bad_records"] = max(ALLOWED, 10 * allowed if isinstance(allowed, int) else 0)
        save_document(user, document, run.workflow, note="Set bad records aside")
    return submission.rerun(user, run, resume=True)
