"""A word count with mrjob: with_mrjob.py --runner local --output-dir OUT INPUT"""

import re
from collections.abc import Iterator

from mrjob.job import MRJob
from mrjob.protocol import TextValueProtocol

WORD = re.compile(r"\w+")


class Words(MRJob):  # type: ignore[misc]
    OUTPUT_PROTOCOL = TextValueProtocol

    def mapper(self, _: None, line: str) -> Iterator[tuple[str, int]]:
        for word in WORD.findall(line.lower()):
            yield word, 1

    def combiner(self, word: str, counts: Iterator[int]) -> Iterator[tuple[str, int]]:
        yield word, sum(counts)

    def reducer_init(self) -> Iterator[tuple[None, str]]:
        yield None, "word,n"

    def reducer(self, word: str, counts: Iterator[int]) -> Iterator[tuple[None, str]]:
        yield None, f"{word},{sum(counts)}"


if __name__ == "__main__":
    Words.run()
