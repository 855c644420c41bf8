import contextlib
import gzip
import os
import random
import threading
import time
from collections import Counter

import psutil
import pytest

from engine import CodePolicy
from engine.design import describe, preview
from engine.errors import WorkflowError
from engine.events import Logged
from engine.inputs import Location
from tests.engine.streaming_scripts import (
    SUM_AWK,
    SUM_PY,
    WORDS_AWK,
    WORDS_PY,
    job,
    lines,
    parts,
    saved,
    workflow,
)

PYTHON = {
    "mapper": "words.py",
    "combiner": "python3 sum.py",
    "reducer": "python3 sum.py",
    "files": {"words.py": WORDS_PY, "sum.py": SUM_PY},
}
AWK = {"mapper": WORDS_AWK, "combiner": SUM_AWK, "reducer": SUM_AWK}
#: More than any pipe holds.
MANY = "".join(f"{number}\n" for number in range(600_000))


def shell(text, **settings):
    return {"mapper": "sh run.sh", "reducer": "NONE", "files": {"run.sh": text}, **settings}


def log(result):
    return (result.folder / "run.log").read_text()


@pytest.mark.parametrize("step", [PYTHON, AWK], ids=["python", "awk"])
def test_words_are_sorted_by_their_bytes_whatever_the_locale(run, step):
    step = step | {"env": {"LC_ALL": "C.UTF-8"}}
    result = run(workflow(step), {"data/a": "日本 中国 日本\n中国 日本 é e Z\n"})
    assert lines(result) == ["Z\t1", "e\t1", "é\t1", "中国\t2", "日本\t3"]


def test_coreutils(run):
    step = {"mapper": r"tr -s ' ' '\n'", "reducer": "uniq -c"}
    result = run(workflow(step), {"data/a": "b a  b\nb\n"})
    assert [line.split() for line in lines(result)] == [["1", "a"], ["3", "b"]]


def test_no_split_size_partition_count_or_combiner_changes_the_counts(run):
    words = random.Random(1).choices([f"w{n}" for n in range(40)], k=900)
    text = "".join(f"{a} {b} {c}\n" for a, b, c in zip(*[iter(words)] * 3, strict=True))
    expected = sorted(f"{word}\t{count}" for word, count in Counter(words).items())
    plain = run(workflow(AWK), {"data/a": text}, combine=False)
    cut = run(workflow(AWK, reducers=3), split_size=800)
    assert lines(plain) == sorted(lines(cut)) == expected
    assert [bool(part) for part in parts(cut)] == [True] * 3
    assert plain.job("a")["shuffled"]["records"] == 900 > cut.job("a")["shuffled"]["records"]


@pytest.mark.parametrize(
    ("step", "tab"),
    [({}, b""), ({"mapper": "cat", "reducer": "cat"}, b"\t"), ({"combiner": "cat"}, b"\t")],
)
def test_a_reducer_always_gets_a_tab_and_equal_keys_keep_their_order(run, step, tab):
    text = b'k\tx\ty\nk\x01\t0\nk\n\n\xff\x00\t\xfe\nk\ta\t\n\tv\n "q" \\'
    result = run(workflow(step, format="bytes"), {"data/a": text}, split_size=9)
    expected = b'%b\n\tv\n "q" \\%b\nk\tx\ty\nk%b\nk\ta\t\nk\x01\t0\n\xff\x00\t\xfe\n'
    assert parts(result) == [expected % (tab, tab, tab)]


def test_python_scripts_pass_on_bytes_that_are_not_utf8(run):
    result = run(workflow(PYTHON, format="bytes"), {"data/a": b"caf\xe9 caf\xe9\n"})
    assert parts(result) == [b"caf\xe9\t2\n"]


def test_bytes_that_are_not_utf8_fail_a_job_of_text(run):
    result = run(workflow(shell(r"printf 'ok\ncaf\351\n'")), {"data/a": "x\n"})
    assert r"not UTF-8: 'caf\xe9'" in result.errors()["a"]
    assert "format: bytes" in result.errors()["a"]


def test_without_a_reducer_nothing_is_sorted_and_any_line_end_counts(run):
    result = run(workflow(shell(r"printf 'c\r\nb\ra\n\nz'")), {"data/a": "x\n"})
    assert lines(result) == ["c", "b", "a", "", "z"]
    assert result.job("a")["shuffled"]["records"] == 0


def test_without_input_only_a_mapper_is_heard(run):
    reducer = "sh -c 'wc -l; echo reporter:counter:g,reducers,1 >&2'"
    jobs = {
        "a": job({"mapper": "cat", "combiner": "false", "reducer": reducer}),
        "b": job({"mapper": "wc -l", "reducer": reducer}, output="counted", reducers=3),
        "c": job({"reducer": "false"}, output="never"),
    }
    result = run(workflow(jobs=jobs), {"data/a": ""})
    assert (lines(result), parts(result, "counted")) == ([], [b"", b"1\n", b""])
    assert result.job("b")["counters"]["g"] == {"reducers": 1}
    assert list(result.errors()) == ["c"]


def test_a_byte_order_mark_is_skipped_only_at_the_start_of_each_file(run):
    files = {"data/a": "\ufeffa\n\ufeffb\n", "data/b.gz": gzip.compress("\ufeffc\n".encode())}
    result = run(workflow({"reducer": "NONE"}, format="bytes"), files, split_size=5)
    assert lines(result) == ["a", "\ufeffb", "c"]


def test_aggregate_gives_the_same_with_and_without_its_combiner(run):
    functions = ("LongValueSum", "DoubleValueSum", "UniqValueCount", "ValueHistogram")
    text = "".join(f"{function}:x\t{n % 3}\n" for n in range(7) for function in functions)
    document = workflow({"reducer": "aggregate", "combiner": "false"})
    plain, combined = run(document, {"data/a": text}, combine=False), run(document, split_size=250)
    histogram = "x\t3\t2\t2\t3\t2.3333333333333335\t0.4714045207910317"
    assert lines(plain) == lines(combined) == ["x\t6.0", "x\t6", "x\t3", histogram]
    assert combined.job("a")["shuffled"]["records"] < 28


def test_properties_set_each_phases_variables_and_are_cut_to_a_limit(run):
    jobconf = {
        "mapreduce.map.env": "A=map,B=$TZ:$A",
        "mapred.child.env": "A=any",
        "mapreduce.reduce.env.B": "x,y",
        "stream.jobconf.truncate.limit": 3,
        "my.own": "abcdef",
    }
    script = "sh -c 'cat; echo $A $B $my_own'"
    step = {"mapper": script, "reducer": script, "jobconf": jobconf}
    assert lines(run(workflow(step), {"data/a": ""})) == ["map UTC:map abc\t", "any x,y abc"]


def test_a_status_is_logged_while_the_script_runs(run):
    cancel = threading.Event()
    result = run(
        workflow(shell("echo reporter:status:busy >&2; exec sleep 600")),
        {"data/a": "x\n"},
        cancel=cancel,
        listener=lambda event: isinstance(event, Logged) and cancel.set(),
    )
    assert log(result) == "a: Status of mapper 0: busy\n"


def test_streaming_sits_among_built_in_steps(run):
    result = run(
        """
        inputs: {people: people.csv}
        jobs:
          a:
            from: people
            steps:
              - streaming: {column: name, mapper: tr a-z A-Z}
              - derive: {length: length(line)}
              - output: result
        """,
        {"people.csv": "id,name\n1,bo\n2,\n3,ann\n"},
    )
    assert result.rows("result") == [("", 0), ("ANN", 3), ("BO", 2)]


def test_jobs_merge_chain_and_fail_alone(run):
    jobs = {
        "words": job(AWK, output="counts"),
        "size": job({"mapper": "wc -l", "reducer": "NONE"}, output="sizes"),
        "broken": job({"mapper": "false"}, output="never"),
        "chained": job({"mapper": "cut -f2"}, {"reducer": "uniq"}, source="words"),
    }
    result = run(workflow(jobs=jobs), {"data/a": "a b a\nc\n"})
    assert result.report["bytes_read"] == 8
    assert (lines(result, "sizes"), lines(result)) == (["2"], ["1\t", "2\t"])
    assert list(result.errors()) == ["broken"]


def test_a_loop_ends_on_a_script_s_counter(run):
    halve = """$1 > 1 {print "reporter:counter:halving,changed,1" > "/dev/stderr"; $1 /= 2} 1"""
    step = {"mapper": "awk -f halve.awk", "files": {"halve.awk": halve}}
    loop = {
        "max_rounds": 9,
        "until": '"halving.changed" = 0',
        "next": "halve",
        "jobs": {"halve": {"from": "previous", "steps": [{"streaming": step}]}},
    }
    result = run(workflow(loop=loop), {"data/a": "8\n2\n"})
    assert lines(result) == ["1", "1"]
    assert result.job("a")["rounds"] == 4
    assert result.job("a")["counters"]["halving"] == {"changed": 4}


def test_stderr_has_counters_a_status_and_the_log(run):
    script = """exec >&2
        echo reporter:counter:Bad lines,too short,2
        echo reporter:counter:Bad lines,too short,2
        echo reporter:counter:engine,input_records,100
        echo reporter:counter:no,amount
        echo hello
        echo reporter:status:half way
        printf reporter:counter:user,n,-1"""
    result = run(workflow(shell(script)), {"data/a": "x\n", "data/b": "y\n"})
    counters = result.job("a")["counters"]
    assert counters["Bad lines"] == {"too short": 8}
    assert counters["user"] == {"n": -2}
    assert counters["engine"]["input_records"] == 2
    assert counters["engine (script)"] == {"input_records": 200}
    said = ["reporter:counter:no,amount", "hello"] * 2
    said += [f"Status of mapper {task}: half way" for task in (0, 1)]
    assert sorted(log(result).splitlines()) == sorted(f"a: {line}" for line in said)


def test_settings_reach_scripts_as_variables(run, tmp_path):
    mapper = (
        "echo $mapreduce_map_input_file $map_input_file $mapreduce_map_input_start "
        "$mapreduce_map_input_length $mapreduce_task_ismap $my_own $FLAG $mrweb_param_floor"
    )
    settings = {"jobconf": {"my.own": 7}, "env": {"FLAG": True}}
    reducer = "sh -c 'echo $mapreduce_task_partition $mapreduce_task_ismap $map_input_file'"
    jobs = {
        "a": job(shell(mapper, **settings)),
        "b": job({"reducer": reducer}, output="partitions", reducers=2),
    }
    document = workflow(jobs=jobs) | {"params": {"floor": 3}}
    result = run(document, {"data/a": "1\n", "data/b": "2\n", "data/c": "333\n4\n"}, split_size=4)
    folder = tmp_path.resolve() / "data"
    assert lines(result) == [
        f"{folder / file} {folder / file} {span} true 7 true 3"
        for file, span in [("a", "0 2"), ("b", "0 2"), ("c", "0 4"), ("c", "4 2")]
    ]
    assert parts(result, "partitions") == [b"0 false\n", b"1 false\n"]


def test_a_command_gets_no_shell(run):
    step = {"mapper": r"""echo $HOME * "a  'b'" \n;""", "reducer": "NONE"}
    assert lines(run(workflow(step), {"data/a": "x\n"})) == [r"$HOME * a  'b' \n;"]


def test_a_script_may_stop_reading_early(run):
    counting = {"mapper": "sh -c 'cat; echo reporter:counter:g,done,1 >&2'", "reducer": "NONE"}
    result = run(workflow(counting, {"mapper": "head -n 2"}), {"data/a": MANY}, split_size=10**8)
    assert lines(result) == ["0", "1"]
    assert result.job("a")["counters"]["g"] == {"done": 1}


def test_floods_on_both_streams_before_any_reading_cause_no_deadlock(run):
    script = "yes noise | head -c 9000000 >&2; head -c 9000000 /dev/zero >&2; seq 600000; cat"
    result = run(workflow(shell(script)), {"data/a": MANY}, split_size=10**8)
    assert lines(result) == [str(n) for n in (*range(1, 600_001), *range(600_000))]
    assert "The rest is left out" in log(result)


def test_a_child_left_behind_does_not_hold_up_the_task(run):
    result = run(workflow(shell("sleep 600 >/dev/null & echo $!")), {"data/a": "x\n"})
    child = psutil.Process(int(lines(result)[0]))
    assert child.status() != psutil.STATUS_ZOMBIE
    child.kill()


def test_cancelling_ends_a_script_that_hangs(run, tmp_path):
    step = shell(f"echo $$ > pid; mv pid {tmp_path}; exec sleep 600")
    cancel, scripts = threading.Event(), []

    def listener(event):
        if (tmp_path / "pid").exists() and not scripts:
            scripts.append(psutil.Process(int((tmp_path / "pid").read_text())))
            cancel.set()

    result = run(workflow(step), {"data/a": "x\n"}, cancel=cancel, listener=listener)
    assert result.statuses() == {"a": "cancelled"}
    deadline = time.monotonic() + 30
    with contextlib.suppress(psutil.NoSuchProcess):
        while scripts[0].status() != psutil.STATUS_ZOMBIE:
            assert time.monotonic() < deadline
            time.sleep(0.01)


def test_grep_finding_nothing_explains_the_setting_that_allows_it(run):
    step = {"mapper": "grep ERROR"}
    error = run(workflow(step), {"data/a": "ERROR x\n", "data/quiet": "fine\n"}).errors()["a"]
    assert "the mapper (grep ERROR) exited with status 1 on quiet" in error
    assert "stream.non.zero.exit.is.failure to false" in error
    step["jobconf"] = {"stream.non.zero.exit.is.failure": False}
    assert lines(run(workflow(step))) == ["ERROR x"]


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ({"mapper": "python3 m.py", "files": {"m.py": "import nowhere"}}, "No module named 'nowh"),
        ({"reducer": "sh -c 'cat; seq 999 >&2; exit 3'"}, "status 3.\nThe end of its stderr:\n985"),
        ({"mapper": "sh -c 'echo reporter:status:line 7 >&2; exit 2'"}, "last status: line 7"),
        (shell("kill -9 $$", jobconf={"stream.non.zero.exit.is.failure": False}), "by a signal"),
        ({"combiner": "nowhere"}, "combiner (nowhere) can't start: there is no program nowhere"),
        ({"mapper": "m", "files": {"m": "print(1)\n"}}, "m has no #! line"),
        ({"mapper": "./m", "files": {"m": "#!/bin/sh\r\ncat\r\n"}}, "has Windows line ends"),
        ({"mapper": "m", "files": {"m": "#!/no/python2\n"}}, "(#!/no/python2) is not installed"),
        ({"reducer": "aggregate"}, 'the key "x" must start with a function'),
        (
            {"mapper": r"printf 'LongValueSum:n\t1.5'", "reducer": "aggregate"},
            'under the key LongValueSum:n, "1.5" is not a whole number',
        ),
        ({"mapper": "cat | sort"}, "A command gets no shell"),
        ({"mapper": "python3 m.py"}, "holds only its files, which are: nothing"),
        (shell("seq 2000 | sed 's/.*/reporter:counter:g,&,1/' >&2"), "at most 1,000 counters"),
    ],
)
def test_a_failure_says_why_and_publishes_nothing(run, step, message):
    result = run(workflow(step), {"data/a": "x\n"})
    assert result.errors()["a"].startswith("job a, step 1 (streaming): ")
    assert message in result.errors()["a"]
    assert not (result.folder / "result").exists()


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ({"mapper": "awk '{"}, "mapper: a quote is never closed"),
        ({"mapper": "cat \0"}, "NUL"),
        ({"reducer": "org.my.Reducer"}, "reducer: org.my.Reducer is Java code"),
        ({"jobconf": {"stream.map.input.ignoreKey": False}}, "only under NLineInputFormat"),
        ({"jobconf": {"stream.jobconf.truncate.limit": "x"}}, "not a whole number"),
        ({"column": "word"}, "column"),
        ({"env": {"A=B": "c"}}, "can't name a variable"),
        ({"files": {"../m.py": ""}}, "can't be a file's name"),
        ({"files": {"m.py": 1}}, "give a list of paths"),
        ({"files": ["m.py"]}, "there is no file"),
        ({"files": ["data/a#x", "data/b#x"]}, "two files are named x"),
        ({"jobconf": {"mapred.reduce.tasks": 2}}, "set reducers on the job"),
        ({"jobconf": {"stream.num.map.output.key.fields": 0}}, "not a number of fields"),
        (
            {"jobconf": {"stream.num.map.output.key.field": 2}},
            "mean stream.num.map.output.key.fields",
        ),
        ({"jobconf": {"map.output.key.field.separator": ""}}, "can't be empty"),
        ({"jobconf": {"mapred.text.key.comparator.options": "-k2,1"}}, "not a key option"),
        ({"jobconf": {"mapred.output.compress": True}}, "compress: true is not supported"),
        ({"jobconf": {"textinputformat.record.delimiter": ";"}}, "delimiter: this is not supp"),
    ],
)
def test_a_bad_setting_is_refused_before_any_work(run, tmp_path, step, message):
    with pytest.raises(WorkflowError) as refusal:
        run(saved(tmp_path, workflow(step)), {"data/a": "x\n", "data/b": "y\n"})
    assert message in str(refusal.value)


def test_files_beside_a_workflow_file_are_copied_or_linked(run, tmp_path):
    script = "#!/bin/sh\nod -An -tx1 table; cat lib/x; wc -c < large; echo spoilt > table\n"
    files = {"bin/m.sh": script, "t.bin": b"\xff\x00", "lib/x": "x\n", "large": bytes(17 << 20)}
    step = {
        "mapper": "m.sh",
        "reducer": "NONE",
        "files": ["bin/m.sh", "t.bin#table", "lib", "large"],
    }
    result = run(saved(tmp_path, workflow(step)), files | {"data/a": "1\n", "data/b": "2\n"})
    assert lines(result) == [" ff 00", "x", str(17 << 20)] * 2
    assert {name: (tmp_path / name).stat().st_size for name in files} == {
        name: len(content) for name, content in files.items()
    }


@pytest.mark.parametrize("listed", [True, False], ids=["in files", "by its absolute path"])
def test_resuming_notices_a_changed_script(run, tmp_path, listed):
    script = tmp_path / "m.sh"
    step = {"mapper": "sh m.sh", "files": ["m.sh"]} if listed else {"mapper": f"sh {script}"}
    path = saved(tmp_path, workflow(step | {"pure": True}))
    first = run(path, {"m.sh": "echo old", "data/a": "x\n"})
    assert run(path, resume=first.folder).job("a")["reused"]
    before = script.stat()
    script.write_text("echo new")
    os.utime(script, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert lines(run(path, resume=first.folder)) == ["new"]


def test_the_designer_previews_on_request_and_takes_no_paths(run, tmp_path):
    run.write({"data/a": "b a b\n"})
    inputs = {"text": Location(str(tmp_path / "data"))}
    assert preview(workflow(PYTHON), inputs, "a", 0)["needs_code"]
    shown = preview(workflow(PYTHON), inputs, "a", 0, policy=CodePolicy())
    assert shown["out"]["rows"] == [["a\t1"], ["b\t2"]]
    (problem,) = describe(workflow({"files": [str(tmp_path / "data/a")]}), inputs)["problems"]
    assert "only a workflow file can have files beside it" in problem["message"]


def test_a_mapper_gets_the_whole_of_a_compressed_file(run):
    text = b"".join(b"%d\n" % n for n in range(5000))
    files = {"in/a.gz": gzip.compress(text), "in/b.gz": gzip.compress(b"x\n"), "in/c": b"y\n" * 600}
    steps = [{"streaming": {"mapper": "wc -l", "reducer": "NONE"}}, {"output": "o"}]
    document = {
        "inputs": {"t": {"path": "in", "format": "bytes"}},
        "jobs": {"a": {"from": "t", "steps": steps}},
    }
    for _ in range(2):  # the second time, the text comes from the cache
        result = run(document, files, split_size=1000, out=run.folder / "out", overwrite=True)
        assert [int(line) for (line,) in result.rows("o")] == [5000, 1, 500, 100]
        assert result.counters()["a"]["engine"]["input_records"] == 5601
