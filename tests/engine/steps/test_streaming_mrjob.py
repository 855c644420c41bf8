import os
import random
import subprocess
import sys

from tests.engine.streaming_scripts import lines, workflow

JOB = """
from mrjob.job import MRJob
from mrjob.step import MRStep


class WordsByCount(MRJob):
    def steps(self):
        return [
            MRStep(mapper=self.words, combiner=self.add, reducer=self.by_count),
            MRStep(reducer=self.gather),
        ]

    def words(self, _, line):
        for word in line.split():
            self.increment_counter("text", "words")
            yield word, 1

    def add(self, word, counts):
        yield word, sum(counts)

    def by_count(self, word, counts):
        yield sum(counts), word

    def gather(self, count, words):
        yield count, sorted(words)


if __name__ == "__main__":
    WordsByCount.run()
"""


def test_a_two_step_job_gives_what_mrjob_s_runner_gives(run, tmp_path):
    words = random.Random(5).choices(["é", "日本", 'q"', *(f"w{n}" for n in range(30))], k=400)
    files = {"job.py": JOB, "data/a": " ".join(words[:150]), "data/b": "\n".join(words[150:])}
    steps = [
        {role: f"'{sys.executable}' job.py --step-num={number} --{role}" for role in roles}
        | {"files": {"job.py": JOB}}
        for number, roles in enumerate([("mapper", "combiner", "reducer"), ("reducer",)])
    ]
    result = run(workflow(*steps, format="bytes"), files)
    theirs = subprocess.run(
        [sys.executable, "job.py", "--no-conf", "-r", "inline", "data"],
        cwd=tmp_path,
        env=os.environ | {"TMPDIR": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert theirs.returncode == 0, theirs.stderr
    assert sorted(lines(result)) == sorted(theirs.stdout.splitlines()) != []
    assert result.job("a")["counters"]["text"] == {"words": 400}
    assert "words=400" in theirs.stderr
