"""Uploaded files on their way in."""

import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import IO, Any

from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.files.uploadedfile import UploadedFile
from django.core.files.uploadhandler import FileUploadHandler
from django.http.multipartparser import MultiPartParser

from engine import is_hidden


class ExactNames(MultiPartParser):
    def sanitize_file_name(self, file_name: str) -> str | None:
        """Django's own reads `&copy` as HTML and drops characters. The store checks each name."""
        return file_name.rpartition("/")[2] or None


class DiskHandler(FileUploadHandler):
    """Streams each file to disk. Django's own handler keeps every file open, and so can't take
    more than `ulimit -n` of them. A file is deleted when its request ends."""

    chunk_size = 2**19
    file: Any = None
    _parsing = False

    def handle_raw_input(self, input_data: Any, META: Any, *_: Any, **__: Any) -> Any:
        """Takes over the parsing, which is Django's one way to bring another parser."""
        if self._parsing:
            return None
        self._parsing = True
        try:
            return ExactNames(META, input_data, [self]).parse()
        finally:
            if self.file:  # one that never became whole
                self.file.close()

    def new_file(self, *args: Any, **kwargs: Any) -> None:
        super().new_file(*args, **kwargs)
        self.file = tempfile.NamedTemporaryFile(dir=settings.FILE_UPLOAD_TEMP_DIR)  # noqa: SIM115

    def receive_data_chunk(self, raw_data: bytes, start: int) -> None:
        self.file.write(raw_data)

    def file_complete(self, file_size: int) -> "Upload":
        whole, self.file = self.file, None
        whole.file.close()  # the inner file: closing its wrapper would delete it
        return Upload(whole, self.file_name, self.content_type, file_size)


class Upload(UploadedFile):  # type: ignore[type-arg]
    """A file on disk, which is opened only if someone reads it."""

    name: str | None = None  # as it was sent: Django's property would shorten it

    def __init__(self, stored: IO[bytes], name: str | None, type_: str | None, size: int) -> None:
        super().__init__(None, name, type_, size)
        del self.file
        self.path = Path(stored.name)
        self._cleanup = ExitStack()
        self._cleanup.callback(stored.close)

    @cached_property
    def file(self) -> IO[bytes]:  # type: ignore[override]
        return self._cleanup.enter_context(self.path.open("rb"))

    def close(self) -> None:
        self._cleanup.close()


def by_name(uploads: "Sequence[UploadedFile[bytes]]", names: Sequence[str]) -> dict[str, Path]:
    """`names` can hold folders, which a browser or Django strips from a file's own name."""
    if not uploads:
        raise ValidationError("Send at least one file.")
    names = names if any(names) else []  # a form sends an empty field for none
    if names and len(names) != len(uploads):
        raise ValidationError(f"There are {len(uploads)} files but {len(names)} names.")
    files: dict[str, Path] = {}
    for name, upload in zip(names or [u.name or "" for u in uploads], uploads, strict=True):
        if name in files:
            raise ValidationError(f"Two files are named {name}. Rename one.")
        *folders, file = name.split("/")
        if is_hidden(file, is_folder=False) or any(is_hidden(f, is_folder=True) for f in folders):
            raise ValidationError(
                f"{name} would never be read: hidden names, such as .a or _SUCCESS, are skipped. "
                "Rename it."
            )
        assert isinstance(upload, Upload)
        files[name] = upload.path
    return files
