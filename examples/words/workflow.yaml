format: 1
name: Word count
description: One chain of six steps, with nothing on disk between neighbouring map steps.
params: {least: 2}
inputs:
  text: {path: text.txt, format: lines}
jobs:
  words:
    from: text
    steps:
      - tokenize: {}
      - stopwords: english
      - stem: english
      - aggregate:
          by: [word]
          values:
            n: count(*)
      - filter: n >= $least
      - top: {n: 10, order: [n desc, word]}
      - output: top_words
