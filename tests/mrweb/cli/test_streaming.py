import gzip
import json
import shlex
import shutil
from pathlib import Path

import pytest

import engine
from mrweb.cli import main, parser
from tests.engine.faulting import Disk
from tests.engine.running import mrweb
from tests.engine.streaming_scripts import SUM_PY, WORDS_PY
from tests.mrweb.cli.hadoop import cases

LIBRARY = "org.apache.hadoop.mapred.lib"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.txt").write_bytes(b"b a \xff\nb\n")
    return tmp_path


def streaming(flags):
    return mrweb("streaming", "--workers", 1, *shlex.split(flags))


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def test_a_word_count_as_hadoop_s_tutorials_write_it(folder):
    Path("bin").mkdir()
    Path("bin/words.py").write_text(WORDS_PY)
    Path("sum.py").write_text(SUM_PY)
    Path("b.gz").write_bytes(gzip.compress(b"a\n"))
    Path("c1").write_text("c\n")
    done = streaming(
        "-D mapreduce.map.memory.mb=4096 -Dmapred.job.queue.name=x -verbose "
        f"-files file://{folder}/sum.py#add.py -file bin/words.py -mapper bin/words.py "
        "-combiner 'python3 add.py' -reducer 'python3 add.py' "
        "-input a.txt -input 'b.gz,c{1,2}' -output deep/out"
    )
    assert done.returncode == 0, done.stderr
    assert contents("deep/out") == {"part-00000": b"a\t2\nb\t2\nc\t1\n\xff\t1\n", "_SUCCESS": b""}
    assert [path.name for path in Path("deep").iterdir()] == ["out"]
    assert "tune: -verbose, mapreduce.map.memory.mb, mapred.job.queue.name\n" in done.stderr


@pytest.fixture
def call(monkeypatch):
    """The command, in this process."""
    monkeypatch.setattr("signal.signal", lambda *_: None)
    return lambda flags, *more: main(["streaming", "--workers", "1", *shlex.split(flags), *more])


@pytest.mark.parametrize("name", cases.CASES)
def test_each_part_file_is_the_one_that_hadoop_writes(name, call):
    text, reducers, properties = cases.CASES[name]
    Path("input").write_bytes(text)
    flags = f"-input input -output out -mapper cat -numReduceTasks {reducers}"
    flags += f" -reducer {properties.get('reducer', 'cat')}"
    assert call(flags, *(f"-D{key}={value}" for key, value in properties.items())) == 0
    assert cases.parts(Path("out")) == json.loads(cases.RECORDED.read_text())[name]


def test_hadoop_s_default_codec_is_read_back(call):
    assert call("-input a.txt -output packed -D mapred.output.compress=true") == 0
    assert call("-input packed -output out -mapper cat") == 0
    assert contents("out")["part-00000"] == b"b\t\nb a \xff\t\n"


def test_archives_are_unpacked_in_the_working_folder(call, capsys):
    Path("tools/bin").mkdir(parents=True)
    Path("tools/bin/m.sh").write_text("#!/bin/sh\ncat tools.tar.gz/bin/word\n")
    Path("tools/bin/word").write_text("from\ttar\n")
    for kind in ("zip", "gztar"):
        shutil.make_archive("tools", kind, "tools")
    flags = "-input a.txt -mapper own/bin/m.sh -archives tools.zip#own,tools.tar.gz -output"
    assert call(flags, "out") == 0
    assert contents("out")["part-00000"] == b"from\ttar\n"
    Path("tools.tar.gz").write_text("not an archive")
    assert call(flags, "other") == 2
    assert "tools.tar.gz can't be unpacked" in capsys.readouterr().err


def test_saved_calls_share_one_scan_and_give_what_the_calls_give(call, capsys):
    Path("words.py").write_text(WORDS_PY)
    Path("sum.py").write_text(SUM_PY)
    Path("count.sh").write_text("#!/bin/sh\nwc -l\n")
    Path("count.sh").chmod(0o755)
    calls = {
        "words": "-files words.py,sum.py -mapper words.py -reducer 'python3 sum.py' "
        "-numReduceTasks 2",
        "size": "-mapper ./count.sh -reducer NONE",
    }
    for name, flags in calls.items():
        assert call(f"-input a.txt -output {name} {flags} --save w.yaml") == 0
        assert not Path(name).exists()
        assert call(f"-input a.txt -output {name} {flags}") == 0
    assert call("-input a.txt -output size --save w.yaml") == 2
    assert "has a job size already" in capsys.readouterr().err

    Path("moved").mkdir()
    for name in ("a.txt", "w.yaml"):
        Path(name).rename(f"moved/{name}")
    Path("count.sh").unlink()
    assert engine.run("moved/w.yaml", "run", workers=1)["bytes_read"] == 8
    for name in calls:
        saved = {part.removesuffix(".txt"): data for part, data in contents(f"run/{name}").items()}
        assert saved == contents(name)

    with Path("moved/w.yaml").open("a") as file:
        file.write("# mine\n")
    assert call("-input moved/a.txt -output more --save moved/w.yaml") == 2
    assert "would lose its comments" in capsys.readouterr().err


def test_a_file_that_is_not_text_is_saved_as_its_path(call, capsys):
    Path("table").write_bytes(b"\xff\t\x00")
    packed = "-Dmapred.output.compress=true", "-Dmapred.output.compression.codec=GzipCodec"
    assert (
        call("-input a.txt -output o -file table -mapper 'cat table' --save w.yaml", *packed) == 0
    )
    assert "it needs table" in capsys.readouterr().err
    engine.run("w.yaml", "run", workers=1)
    assert gzip.decompress(contents("run/o")["part-00000.txt.gz"]) == b"\xff\t\x00\n"


def test_the_output_is_synced(folder, monkeypatch):
    monkeypatch.setattr("signal.signal", lambda *_: None)
    with Disk() as disk:
        assert main(["streaming", "--workers", "1", "-input", "a.txt", "-output", "deep/out"]) == 0
    assert (folder / "deep/out/part-00000").exists()
    assert not disk.unsynced(folder / "deep")


def test_a_secondary_sort_with_a_part_for_every_reducer():
    Path("years").write_text("1950.9\n1949.111\n1950.22\n1949.78\n1950.-11\n")
    done = streaming(
        "-D stream.map.output.field.separator=. -D stream.num.map.output.key.fields=2 "
        "-D map.output.key.field.separator=. -D mapred.text.key.partitioner.options=-k1,1 "
        f"-D mapred.output.key.comparator.class={LIBRARY}.KeyFieldBasedComparator "
        "-D 'mapred.text.key.comparator.options=-k1,1 -k2,2nr' -D mapred.reduce.tasks=4 "
        f"-partitioner {LIBRARY}.KeyFieldBasedPartitioner -mapper {LIBRARY}.IdentityMapper "
        "-reducer /bin/cat -input years -output out"
    )
    assert (done.returncode, done.stderr) == (0, "")
    parts = contents("out")
    assert sorted(parts) == ["_SUCCESS", *(f"part-0000{number}" for number in range(4))]
    for year in (b"1949.111\t\n1949.78\t\n", b"1950.22\t\n1950.9\t\n1950.-11\t\n"):
        assert any(year in part for part in parts.values())


@pytest.mark.parametrize("flag", ["-reducer NONE", "-reducer false -numReduceTasks 0"])
def test_a_job_of_mappers_with_variables_counters_and_a_log(flag):
    Path("m.sh").write_text(
        "#!/bin/sh\necho z $WHO $my_own $mapreduce_job_reduces; cat\n"
        "echo hello >&2; echo reporter:counter:Mine,seen,5 >&2"
    )
    Path("m.sh").chmod(0o755)
    Path("out").mkdir()
    done = streaming(f"-input a.txt -output out -mapper ./m.sh -cmdenv WHO=a=b -D my.own=1 {flag}")
    assert contents("out") == {"part-00000": b"z a=b 1 0\t\nb a \xff\t\nb\t\n", "_SUCCESS": b""}
    assert done.stderr == "streaming: hello\n"
    assert "Mine: seen" in done.stdout


def test_a_failed_job_leaves_nothing_and_says_what_would_allow_it():
    flags = "-input a.txt -output out -mapper 'grep ERROR'"
    failed = streaming(flags)
    assert failed.returncode == 1
    assert "exited with status 1" in failed.stderr
    assert "stream.non.zero.exit.is.failure" in failed.stderr
    assert "results are in" not in failed.stdout
    assert list(contents(".")) == ["a.txt"]
    assert (
        streaming(f"{flags} -D stream.non.zero.exit.is.failure=false -lazyOutput").returncode == 0
    )
    assert contents("out") == {"_SUCCESS": b""}


def test_results_are_kept_if_the_output_folder_is_filled_meanwhile(folder):
    done = streaming(f"-input a.txt -output out -mapper \"sh -c 'mkdir -p {folder}/out/x; cat'\"")
    (spare,) = folder.glob("out-*")
    assert done.returncode == 1
    assert f"The results are in {spare}" in done.stderr
    assert contents(spare)["part-00000"] == b"b\t\nb a \xff\t\n"


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("-archives x.zip", "-archives: there is no file"),
        ("-archives a.txt", "a.txt must end in one of .zip"),
        ("--save w.yaml -inputformat NLineInputFormat", "a workflow has no NLineInputFormat"),
        ("--save w.yaml -io typedbytes", "-io: typedbytes is not supported"),
        ("--save w.yaml -input nowhere", "-input: there is no file"),
        ("-inputreader StreamXmlRecordReader", "-inputreader is not supported"),
        ("-io typedbytes", "-io: typedbytes is not supported"),
        ("-inputformat SequenceFileAsTextInputFormat", "-inputformat: SequenceFileAsTextInput"),
        ("-partitioner my.Own", "-partitioner: my.Own is not supported"),
        ("-D mapred.output.compress=true -D mapred.output.compression.codec=Lzo", "Lzo is not sup"),
        ("-D mapreduce.job.output.group.comparator.class=X", "group.comparator.class: this is not"),
        ("-reducer org.my.Reducer", "-reducer: org.my.Reducer is Java code"),
        ("-numReduceTasks many", '-numReduceTasks: "many" is not a whole number'),
        ("-numReduceTasks 5000", "over the limit of 1,024"),
        ("-file nowhere.py", "-files: there is no file"),
        ("-input nowhere", "-input: there is no file"),
        ("-input hdfs://logs", "-input: hdfs:// is not supported"),
        ("-output .", "exists already"),
        ("-unheard of", "unrecognized arguments: -unheard"),
    ],
)
def test_what_cannot_be_done_is_refused_by_name(flags, message, capsys, monkeypatch):
    monkeypatch.setattr("signal.signal", lambda *_: None)  # the command would keep pytest's signals
    try:
        status = main(["streaming", "-input", "a.txt", "-output", "out", *shlex.split(flags)])
    except SystemExit as stop:
        status = stop.code
    assert status == 2
    said = capsys.readouterr().err
    assert message in said
    assert "note: ignored" not in said
    assert list(contents(".")) == ["a.txt"]


def test_the_page_for_hadoop_users_has_every_flag(capsys):
    with pytest.raises(SystemExit):
        parser().parse_args(["streaming", "--help"])
    listed = capsys.readouterr().out.partition("options:")[2].split()
    flags = {word.rstrip(",") for word in listed if word.startswith("-")} - {"-h", "--help"}
    page = (Path(__file__).parents[3] / "docs/hadoop.md").read_text()
    assert "-mapper" in flags
    assert [flag for flag in flags if f"`{flag}" not in page] == []
