format: 1
name: Words, with a Python mapper, combiner and reducer
inputs:
  data: {path: words.txt, format: lines}
jobs:
  words:
    from: data
    steps:
      - python:
          columns: {word: varchar, n: bigint}
          code: |
            import re

            WORD = re.compile(r"\w+")

            def mapper(row, ctx):
                for word in WORD.findall(row["line"].lower()):
                    yield word, 1
      - reduce:
          by: [word]
          columns: {word: varchar, n: bigint}
          code: |
            def reducer(key, rows, ctx):
                yield key["word"], sum(row["n"] for row in rows)

            combiner = reducer
      - output: words
