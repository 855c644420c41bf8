format: 1
name: Words, with a Python mapper
inputs:
  data: {path: words.txt, format: lines}
jobs:
  words:
    from: data
    steps:
      - python:
          columns: {word: varchar}
          code: |
            import re

            WORD = re.compile(r"\w+")

            def mapper(row, ctx):
                for word in WORD.findall(row["line"].lower()):
                    yield (word,)
      - aggregate:
          by: [word]
          values:
            n: count(*)
      - output: words
