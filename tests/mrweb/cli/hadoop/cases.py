"""Jobs whose part files are held to Hadoop's own, which are kept in recorded.json.

To record them again, with Java and the jars of the pyspark package:
python -m tests.mrweb.cli.hadoop.cases PYSPARK/jars
"""

import bz2
import gzip
import json
import os
import subprocess
import sys
import tempfile
import zlib
from pathlib import Path
from xml.sax.saxutils import escape

RECORDED = Path(__file__).with_name("recorded.json")
OLD, CODECS = "org.apache.hadoop.mapred", "org.apache.hadoop.io.compress"
BY_FIELDS = {"mapred.partitioner.class": f"{OLD}.lib.KeyFieldBasedPartitioner"}
PARTITION, SORT = (f"mapreduce.partition.key{of}.options" for of in ("partitioner", "comparator"))
PAIRS = {"mapred.input.format.class": f"{OLD}.KeyValueTextInputFormat"}

WORDS = (
    "\ufeffthe\t1\nno tab\n\né\tx\ty\n日本\t\n😀\t2\r\nlonger than any hash has bits\t3\n".encode()
)
WORDS += b"\xff\xfe\t4\n" + b"".join(b"w%d\t%d\n" % (n * 37, n) for n in range(12))
DOTTED = "".join(
    f"{a}.{b}.{b}x.v\n" for a in ("11", "é2", "130") for b in (-5, 0.5, 7, 20)
).encode()
DOTTED += b"9\n\xff.1.z\n"
DOTS = {
    "stream.map.output.field.separator": ".",
    "stream.num.map.output.key.fields": 3,
    "mapreduce.map.output.key.field.separator": ".",
}
AMOUNTS = {
    "LongValueSum:n": "1 +2 -7",
    "longvaluesum:wraps:around": "9223372036854775807 2",
    "LongValueMax:max": "-3 -12",
    "LongValueMin:min": "3 12",
    "DoubleValueSum:tenths": "0.1 0.2",
    "DoubleValueSum:large": "1e7 2345678",
    "DoubleValueSum:small": "0.0001d",
    "DoubleValueSum:whole": "1 2",
    "DoubleValueSum:endless": "-Infinity 1",
    "StringValueMax:last": "b 😀 ～",
    "StringValueMin:first": "b B é",
    "UniqValueCount:kinds": "a b a c",
    "ValueHistogram:spread": "a b a c\t5 d\t2 a",
}
TAGGED = "".join(f"{k}\t{v}\n" for k, vs in AMOUNTS.items() for v in vs.split(" ")).encode()

#: Each has its input, its number of reducers and its properties.
CASES = {
    "hash partitioner": (WORDS, 5, {}),
    "no reducer": (WORDS, 0, {"mapreduce.output.textoutputformat.separator": ";"}),
    "key fields without options": (WORDS, 3, BY_FIELDS),
    "options without their classes": (DOTTED, 3, DOTS | {PARTITION: "-k1,1", SORT: "-k2,2nr"}),
    "secondary sort": (
        DOTTED,
        2,
        DOTS
        | BY_FIELDS
        | {PARTITION: "-k1,1", SORT: "-k2,2n -k1,1r -k3"}
        | {"mapred.output.key.comparator.class": f"{OLD}.lib.KeyFieldBasedComparator"},
    ),
    "parts of fields": (DOTTED, 4, DOTS | BY_FIELDS | {PARTITION: "-k3,3 -k1.2,2.1"}),
    "aggregate": (TAGGED, 3, {"reducer": "aggregate"}),
    "pairs": (
        b"b=1=2\na\nc=\n",
        1,
        PAIRS | {"key.value.separator.in.input.line": "=", "stream.map.input.field.separator": ":"},
    ),
    "values of pairs": (b"b\t1\t2\na\n", 0, PAIRS | {"stream.map.input.ignoreKey": "true"}),
    "two lines a mapper": (
        "\ufeffone\r\ntwo\né\n\nfive".encode(),
        0,
        {
            "mapred.input.format.class": f"{OLD}.lib.NLineInputFormat",
            "mapred.line.input.format.linespermap": 2,
        },
    ),
    "default codec": (b"a\tb\n", 2, {"mapred.output.compress": "true"}),
    **{
        codec: (
            b"a\tb\n",
            1,
            {
                "mapred.output.compress": "true",
                "mapred.output.compression.codec": f"{CODECS}.{codec}",
            },
        )
        for codec in ("GzipCodec", "BZip2Codec")
    },
}


def parts(folder):
    """Each part file's bytes, unpacked, as text that JSON can hold."""
    unpack = {
        "": bytes,
        ".deflate": zlib.decompress,
        ".gz": gzip.decompress,
        ".bz2": bz2.decompress,
    }
    return {
        part.name: unpack[part.suffix](part.read_bytes()).decode(errors="surrogateescape")
        for part in sorted(folder.glob("part-*"))
    }


def record(jars):
    patterns = ("hadoop-client-*", "slf4j-api-*", "jcl-over-slf4j-*")
    path = os.pathsep.join(str(jar) for pattern in patterns for jar in jars.glob(pattern))
    with tempfile.TemporaryDirectory() as scratch:
        folders = {name: Path(scratch, str(number)) for number, name in enumerate(CASES)}
        for name, (text, reducers, properties) in CASES.items():
            folders[name].mkdir()
            (folders[name] / "input").write_bytes(text)
            listed = "".join(
                f"<property><name>{key}</name><value>{escape(str(value))}</value></property>"
                for key, value in (properties | {"mapreduce.job.reduces": reducers}).items()
            )
            (folders[name] / "job.xml").write_text(f"<configuration>{listed}</configuration>")
        program = Path(__file__).with_name("Recorded.java")
        subprocess.run(["javac", "-cp", path, "-d", scratch, program], check=True)
        path += os.pathsep + scratch
        subprocess.run(["java", "-cp", path, "Recorded", *folders.values()], check=True)
        found = {name: parts(folder / "output") for name, folder in folders.items()}
    RECORDED.write_text(json.dumps(found, indent=1) + "\n")


if __name__ == "__main__":
    record(Path(sys.argv[1]))
