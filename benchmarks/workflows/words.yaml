format: 1
name: Words
description: A word count from built-in steps.
inputs:
  data: {path: words.txt, format: lines}
jobs:
  words:
    from: data
    steps:
      - tokenize: {}
      - aggregate:
          by: [word]
          values:
            n: count(*)
      - output: words
