"""The command line of mrweb and of each peer."""

import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path

from benchmarks.workloads import Workload

HERE = Path(__file__).resolve().parent
_PROGRAMS = HERE / "peers"
DUCKDB = _PROGRAMS / "with_duckdb.py"

Command = list[str | Path]


@dataclass(frozen=True)
class Call:
    workload: Workload
    input: Path
    out: Path
    python: str  # runs mrweb and DuckDB, so that both start up among the same packages


@dataclass(frozen=True)
class Peer:
    label: str
    command: Callable[[Call], Command]
    modules: tuple[str, ...] = ()
    programs: tuple[str, ...] = ()
    answers: bool = True

    def missing(self) -> list[str]:
        absent = [module for module in self.modules if not find_spec(module)]
        return absent + [program for program in self.programs if not shutil.which(program)]


def _mrweb(call: Call, *flags: str) -> Command:
    workload = call.workload
    workflow = HERE / "workflows" / f"{workload.workflow or workload.work}.yaml"
    params = [f"--param={name}={value}" for name, value in workload.params.items()]
    places = [f"--input=data={call.input}", f"--out={call.out}"]
    return [call.python, "-m", "mrweb", "run", workflow, *places, *params, *flags]


def _checked(call: Call) -> Command:
    workflow = f"{call.workload.work}-checked"
    return _mrweb(replace(call, workload=replace(call.workload, workflow=workflow)))


def _duckdb(call: Call, *flags: str) -> Command:
    params = [f"--{name}={value}" for name, value in call.workload.params.items()]
    return [call.python, DUCKDB, call.workload.work, call.input, call.out, *params, *flags]


def _polars(call: Call) -> Command:
    return [sys.executable, _PROGRAMS / "with_polars.py", call.workload.work, call.input, call.out]


def _spark(call: Call) -> Command:
    return [sys.executable, _PROGRAMS / "with_spark.py", call.workload.work, call.input, call.out]


def _dask(call: Call) -> Command:
    return [sys.executable, _PROGRAMS / "with_dask.py", call.input, call.out]


def _mrjob(call: Call) -> Command:
    options = ["--runner=local", "--no-conf", "--no-bootstrap-mrjob", "--local-tmp-dir=."]
    out = f"--output-dir={call.out / 'words'}"
    return [sys.executable, _PROGRAMS / "with_mrjob.py", *options, out, call.input]


def _hadoop(call: Call) -> Command:
    """Compiles the job, which isn't timed. PySpark's package holds all of Hadoop that it needs."""
    spec = find_spec("pyspark")
    assert spec and spec.origin
    folder = Path(spec.origin).with_name("jars")
    patterns = ("hadoop-client-*", "slf4j-api-*", "jcl-over-slf4j-*")
    jars = [jar for pattern in patterns for jar in folder.glob(pattern)]
    classes = call.out.with_name("classes")
    path = os.pathsep.join(map(str, [classes, *jars]))
    subprocess.run(["javac", "-cp", path, "-d", classes, _PROGRAMS / "Feed.java"], check=True)
    return ["java", "-XX:+UseParallelGC", "-cp", path, "Feed", call.input, call.out]


PEERS = {
    "mrweb": Peer("mrweb", _mrweb),
    "no-merge": Peer("mrweb --no-merge", lambda call: _mrweb(call, "--no-merge")),
    "one-worker": Peer("mrweb --workers 1", lambda call: _mrweb(call, "--workers=1")),
    "checked": Peer("mrweb, with checks", _checked),
    "duckdb": Peer("DuckDB", _duckdb),
    "duckdb-each": Peer("DuckDB, one query a job", lambda call: _duckdb(call, "--each")),
    "polars": Peer("Polars", _polars, ("polars",)),
    "imports": Peer(
        "import duckdb, pyarrow",
        lambda call: [call.python, "-c", "import duckdb, pyarrow"],
        answers=False,
    ),
    "hadoop": Peer("Hadoop", _hadoop, ("pyspark",), ("java", "javac")),
    "spark": Peer("PySpark", _spark, ("pyspark",), ("java",)),
    "dask": Peer("Dask bag", _dask, ("dask",)),
    "mrjob": Peer("mrjob", _mrjob, ("mrjob",)),
}
