cases:
  the forms of a word count as one:
    inputs:
      text: [The cat jumps, the cats jumped and jumping stopped]
    outputs:
      top_words:
        - {word: jump, n: 3}
        - {word: cat, n: 2}
