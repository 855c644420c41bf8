"""Noticing that a dataset has new files."""

import hashlib
import logging
from datetime import timedelta

from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils import timezone

from engine import InputError, StoredFile
from mrweb.runs import background
from mrweb.runs.execution.states import storable
from mrweb.runs.models import Listing, Schedule
from mrweb.runs.schedules import firing

logger = logging.getLogger(__name__)

BETWEEN_LOOKS = timedelta(seconds=10)
#: A listing that is slow is also dear, so the pause after it is this many times as long.
PAUSE_FACTOR = 20
#: Files that never stop coming or growing get a run this often.
LONGEST_WAIT = timedelta(minutes=10)
#: After this, a look is taken to have died with its server.
LEASE = timedelta(minutes=15)


def look_for_files() -> None:
    due = Listing.objects.filter(next_look__lte=timezone.now()).order_by("next_look")
    for pk in due.values_list("pk", flat=True):
        background.start(look, pk)


def look(pk: int) -> None:
    started = timezone.now()
    if not Listing.objects.filter(pk=pk, next_look__lte=started).update(next_look=started + LEASE):
        return
    mine = Listing.objects.filter(pk=pk, next_look=started + LEASE)
    if (listing := mine.select_related("dataset").first()) is None:
        return
    files, fault = _files(listing)
    is_ready, known = False, listing.known
    if not fault or listing.known is None:  # else the same files would be new when they are back
        is_ready = _note(listing, files)
    now = timezone.now()
    pause = min(max(BETWEEN_LOOKS, (now - started) * PAUSE_FACTOR), LEASE)
    noted = {name: getattr(listing, name) for name in ("arrivals", "arriving_since")}
    if listing.known != known:  # it may be megabytes
        noted["known"] = listing.known
    with transaction.atomic():
        # The schedule is locked first, as when it is saved.
        schedule = Schedule.objects.select_for_update().filter(pk=listing.schedule_id)
        if schedule.first() and mine.update(next_look=now + pause, **noted):
            schedule.exclude(fault=fault).update(fault=fault)
            if is_ready:
                firing.fire(listing.schedule_id, now)


def _files(listing: Listing) -> tuple[tuple[StoredFile, ...], str]:
    try:
        return listing.dataset.files(), ""
    except InputError as error:
        reason = str(error)
    except ValidationError as error:
        reason = error.messages[0]
    except Exception:
        logger.exception("The files of %s could not be listed", listing.dataset)
        reason = "The server's log says why."
    return (), storable(f"It finds no files in {listing.dataset}, and keeps looking: {reason}")


def _note(listing: Listing, files: tuple[StoredFile, ...]) -> bool:
    """Whether to fire: there are new files, and they are as at the last look, so all have come."""
    present = {_digest((file.name, file.size, file.stamp)): file for file in files}
    if listing.known is None:
        since = listing.created_at.timestamp() * 1e9
        listing.known = [key for key, file in present.items() if file.mtime_ns <= since]
    new = sorted(present.keys() - set(listing.known))
    now = timezone.now()
    waited = now - (listing.arriving_since or now)
    if new and _digest(new) != listing.arrivals and waited < LONGEST_WAIT:
        listing.arrivals, listing.arriving_since = _digest(new), now - waited
        return False
    listing.known, listing.arrivals, listing.arriving_since = list(present), "", None
    return bool(new)


def _digest(value: object) -> str:
    return hashlib.blake2b(ascii(value).encode(), digest_size=8).hexdigest()
