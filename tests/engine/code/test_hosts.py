"""Each step's code has a process of its own, of which nothing is believed."""

import threading

import pytest

import engine
from engine import CodePolicy, WorkflowError
from engine.code.printing import Printed
from engine.design import preview
from engine.events import Logged
from engine.inputs import Location

FILES = {"in.txt": "a\n"}
SECRET = CodePolicy(secrets={"salt": "pepper's-mill", "other": "unlisted"})
#: Finds the host's connection to its task.
CHANNEL = (
    "import gc, multiprocessing.connection as c, os, pickle, pyarrow as pa\n    "
    "from engine.code import protocol\n    "
    "task = [o for o in gc.get_objects() if isinstance(o, c.Connection)][-1]\n    "
)


def python(body, **settings):
    code = f"def mapper(row, ctx):\n    {body}\n"
    return {"python": {"code": code, "columns": {"x": "varchar"}, **settings}}


def workflow(**steps):
    jobs = {name: {"from": "t", "steps": [step], "keep": True} for name, step in steps.items()}
    return {"inputs": {"t": {"path": "in.txt"}}, "jobs": jobs}


@pytest.mark.parametrize("merge", [True, False])
def test_one_jobs_code_changes_nothing_for_another(run, merge):
    first = python("import decimal; decimal.getcontext().prec = 2")
    second = python("import decimal; yield [str(decimal.Decimal(1000) / 3)[:6]]")
    assert run(workflow(a=first, b=second), FILES, merge=merge).rows("b") == [("333.33",)]


@pytest.mark.parametrize(
    "sent",
    [
        "b'b', pickle.dumps(row)",
        "b'?', b''",
        'b\'d\', b\'{"counters": [["engine", "records", "int", "5"]], "modules": {}}\'',
        "b'b', protocol.encode(pa.record_batch({'x': [1]}))",
    ],
)
def test_a_host_that_sends_anything_else_fails_only_its_job(run, sent):
    step = python(f"{CHANNEL}for message in ({sent}): task.send_bytes(message)")
    result = run(workflow(a=step, b=python("yield ['fine']")), FILES)
    assert result.errors() == {
        "a": "job a, step 1 (python): the code's process sent something other than rows."
    }
    assert result.rows("b") == [("fine",)]


def test_a_step_gets_the_secrets_that_it_lists_and_they_are_masked(run):
    script = "sh -c 'echo $MRWEB_SECRET_SALT$MRWEB_SECRET_OTHER | tee /dev/stderr'"
    document = workflow(
        a=python("print(ctx.secrets); yield [str(list(ctx.secrets.values()))]", secrets=["salt"]),
        b={"streaming": {"mapper": script, "secrets": ["salt"]}},
        c=python("raise ValueError('x' * 490 + ctx.secrets['Salt'])", secrets=["Salt"]),
        d=python("yield [str(ctx.secrets)]"),
    )
    result = run(document, FILES, policy=SECRET)
    assert result.rows("a") == [('["pepper\'s-mill"]',)]
    assert (result.rows("b"), result.rows("d")) == ([("pepper's-mill",)], [("{}",)])
    assert "xxx***…" in result.errors()["c"]
    assert (result.folder / "run.log").read_text() == "a: {'salt': \"***\"}\nb: ***\n"
    assert "pepp" not in (result.folder / "run.json").read_text()


def test_a_secret_is_masked_however_the_output_arrives():
    logged = []
    printed = Printed(logged.append, ["hünter2"])
    for byte in "a hünter2 b\nhünter2".encode():
        printed.feed(bytes([byte]))
        printed.flush(may_go_on=True)
    printed.flush()
    assert "".join(logged) == "a *** b\n***"


def test_secrets_come_from_the_environment_and_a_missing_one_is_named(tmp_path, monkeypatch):
    (tmp_path / "in.txt").write_text("a\n")
    document = workflow(a=python("assert ctx.secrets == {'salt': 's3'}", secrets=["salt"]))
    inputs = {"t": tmp_path / "in.txt"}
    with pytest.raises(WorkflowError, match=r"no secret salt\. Set .* MRWEB_SECRET_SALT"):
        engine.run(document, tmp_path / "out", inputs=inputs, workers=1)
    monkeypatch.setenv("MRWEB_SECRET_SALT", "s3")
    assert engine.run(document, tmp_path / "out", inputs=inputs, workers=1)["status"] == "succeeded"


def test_what_code_prints_is_logged_while_it_runs_and_survives_cancel(run):
    cancel = threading.Event()
    step = python("print('working'); __import__('time').sleep(600)")

    def listener(event):
        if isinstance(event, Logged):
            cancel.set()

    result = run(workflow(a=step), FILES, listener=listener, cancel=cancel)
    assert result.report["status"] == "cancelled"
    assert (result.folder / "run.log").read_text() == "a: working\n"


def test_what_code_prints_survives_its_crash(run):
    result = run(workflow(a=python("print('last words'); __import__('os').abort()")), FILES)
    assert (result.folder / "run.log").read_text() == "a: last words\n" * 4


@pytest.mark.parametrize(
    ("body", "outcome"),
    [
        ("yield [__import__('os').environ['TZ'] + ctx.secrets['salt'][:3]]", "UTCpep"),
        ("open(ctx.config['input'])", "PermissionError"),
        (
            "held = [b'x' * 10**7 for _ in range(60)]; __import__('time').sleep(60)",
            "limit of 64 MB",
        ),
        ("__import__('os')._exit(3)", "exited with status 3"),
    ],
)
def test_a_preview_has_the_same_host(run, tmp_path, body, outcome):
    run.write(FILES)
    path = str(tmp_path / "in.txt")
    document = workflow(a=python(body, secrets=["salt"], config={"input": path}))
    policy = CodePolicy(confined=True, secrets=SECRET.secrets)
    shown = preview(document, {"t": Location(path)}, "a", 0, policy=policy, memory=64_000_000)
    assert outcome in (shown["error"] or shown["out"]["rows"][0][0])


def test_the_end_of_a_scripts_stderr_never_starts_inside_a_secret(run):
    script = """sh -c 'printf "%s\\n%1990s\\n" "$MRWEB_SECRET_SALT" last >&2; exit 1'"""
    step = {"streaming": {"mapper": script, "secrets": ["salt"]}}
    error = run(workflow(a=step), FILES, policy=SECRET).errors()["a"]
    assert error.endswith("last")
    assert "mill" not in error
