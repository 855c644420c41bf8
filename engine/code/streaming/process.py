"""One script's process: starting it, moving its three streams, and judging its end."""

import contextlib
import errno
import fcntl
import os
import selectors
import shutil
import subprocess
import sys
from collections.abc import Generator, Iterator, Mapping
from pathlib import Path
from typing import IO

from engine.code.policy import SECRET_PREFIX
from engine.code.streaming.files import Files, lay_out
from engine.code.streaming.jobconf import STRICT, environment
from engine.code.streaming.stderr import Reporter
from engine.errors import shorten
from engine.frozen import frozen
from engine.ops import CodeContext, CodeError
from engine.processes import ending

_PIPE_BYTES = 1 << 20
_POLL_SECONDS = 0.1
_SHELL_WORDS = {"|", "||", "&&", ";", "<", ">", ">>", "2>&1"}


@frozen
class Script:
    role: str
    command: str
    words: tuple[str, ...]
    files: Files
    properties: Mapping[str, str]
    env: Mapping[str, str]
    #: Any exit status but 0 is a failure.
    strict: bool
    #: Of the files that the command names, so that no task is reused after one has changed.
    stamps: tuple[list[int] | None, ...] = ()

    def run(self, blocks: Iterator[memoryview], task: CodeContext) -> Generator[bytes, None, None]:
        """Writes the blocks to the script, and gives what it prints, in chunks of any size."""
        reporter = Reporter(task.count, f"{self.role} {task.task}")
        try:
            lay_out(self.files, task.folder)
            with self._start(task) as process:
                try:
                    yield from _exchange(process, blocks, reporter)
                finally:
                    with contextlib.suppress(OSError):  # an older kernel's sandbox allows no signal
                        process.kill()
        finally:
            shutil.rmtree(task.folder, ignore_errors=True)
        reporter.finish()
        if process.returncode < 0 or (process.returncode and self.strict):
            raise CodeError(self._failure(process.returncode, reporter, task))
        # If the script stopped reading early, the steps before it must still see every row.
        for _ in blocks:
            pass

    def _start(self, task: CodeContext) -> "subprocess.Popen[bytes]":
        program = self.words[0]
        try:
            return subprocess.Popen(
                [f"./{program}" if program in self.files else program, *self.words[1:]],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                cwd=task.folder,
                env=self._environment(task),
            )
        except OSError as error:
            reason = _why_not_started(program, task.folder / program, error)
            raise CodeError(f"{self._subject} can't start: {reason}") from None

    def _environment(self, task: CodeContext) -> dict[str, str]:
        mapping = self.role != "reducer"
        name = f"local_0001_{'m' if mapping else 'r'}_{task.task:06}"
        facts = {
            "mapreduce.job.id": "job_local_0001",
            "mapreduce.task.id": f"task_{name}",
            "mapreduce.task.attempt.id": f"attempt_{name}_0",
            "mapreduce.task.ismap": str(mapping).lower(),
            "mapreduce.task.partition": str(task.task),
        }
        if task.file and task.span:
            facts["mapreduce.map.input.file"] = task.file
            facts["mapreduce.map.input.start"] = str(task.span[0])
            facts["mapreduce.map.input.length"] = str(task.span[1] - task.span[0])
        python = {
            # So there is always a python3, and it passes on bytes that aren't UTF-8.
            "PATH": os.pathsep.join([*os.get_exec_path(), str(Path(sys.executable).parent)]),
            "PYTHONIOENCODING": "utf-8:surrogateescape",
            # A linked folder is the user's own.
            "PYTHONDONTWRITEBYTECODE": "1",
        }
        secrets = {SECRET_PREFIX + name.upper(): value for name, value in task.secrets.items()}
        base = {**os.environ, **python}
        properties = environment({**self.properties, **facts}, "map" if mapping else "reduce", base)
        return {**base, **properties, **self.env, **secrets}

    @property
    def _subject(self) -> str:
        return f"the {self.role} ({shorten(self.command, 100)})"

    def _failure(self, status: int, reporter: Reporter, task: CodeContext) -> str:
        place = f" on {Path(task.file).name}" if task.file else ""
        lines = [f"{self._subject} {ending(status)}{place}."]
        if _SHELL_WORDS.intersection(self.words):
            lines.append("A command gets no shell. For a pipe or a redirection, use sh -c '…'.")
        elif "No such file" in reporter.tail:
            held = shorten(", ".join(self.files)) or "nothing"
            lines.append(f"Its working folder holds only its files, which are: {held}.")
        elif status > 0 and (not reporter.tail or "grep" in self.command):
            example = "grep exits with 1 when it finds nothing. " * (status == 1)
            lines.append(
                f"{example}If that is no fault, set {STRICT} to false, in jobconf or with -D."
            )
        if reporter.status:
            lines.append(f"Its last status: {reporter.status}")
        if reporter.tail:
            lines.append(f"The end of its stderr:\n{reporter.tail}")
        return "\n".join(lines)


def _why_not_started(program: str, path: Path, error: OSError) -> str:
    if error.errno == errno.ENOEXEC:
        return f"{program} has no #! line. Add one, or name its interpreter in the command."
    if error.errno != errno.ENOENT:
        return f"{error.strerror}."
    if not path.is_file():
        return f"there is no program {program} on the PATH, or among its files."
    with path.open("rb") as file:
        first = file.readline(200).decode(errors="replace")
    if first.endswith("\r\n"):
        return f"{program} has Windows line ends. Save it with Unix ones."
    return f"the interpreter in its first line ({first.strip()}) is not installed."


def _exchange(
    process: "subprocess.Popen[bytes]", blocks: Iterator[memoryview], reporter: Reporter
) -> Iterator[bytes]:
    """Serves whichever stream is ready, so that a full pipe never holds up another."""
    stdin, stdout, stderr = process.stdin, process.stdout, process.stderr
    assert stdin and stdout and stderr
    unsent: memoryview | None = memoryview(b"")
    with selectors.DefaultSelector() as selector:
        for stream in (stdin, stdout, stderr):
            _widen(stream)
            event = selectors.EVENT_WRITE if stream is stdin else selectors.EVENT_READ
            selector.register(stream, event, stream)
        while selector.get_map():
            # A child that the script left behind may keep the other two open for ever.
            done = stdout.closed and process.poll() is not None
            for key, _ in selector.select(0 if done else _POLL_SECONDS):
                if key.data is stdin:
                    unsent = _send(key.fd, unsent or next(blocks, None))
                    ended = unsent is None
                else:
                    chunk = os.read(key.fd, _PIPE_BYTES)
                    ended = not chunk
                    if key.data is stdout:
                        yield chunk
                    else:
                        reporter.feed(chunk)
                if ended:
                    selector.unregister(key.data)
                    key.data.close()
            reporter.show_status()
            if done:
                break
    process.wait()


def _widen(stream: IO[bytes]) -> None:
    os.set_blocking(stream.fileno(), False)
    with contextlib.suppress(AttributeError, OSError):  # only Linux can, and only so often
        fcntl.fcntl(stream, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)


def _send(pipe: int, block: memoryview | None) -> memoryview | None:
    """What is left of the block, or None when there is no more to write or no one to read it."""
    try:
        return None if block is None else block[os.write(pipe, block) :]
    except BlockingIOError:
        return block
    except BrokenPipeError:
        return None
