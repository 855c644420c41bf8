cases:
  a page without links shares its rank among all:
    params: {damping: 0.5, rounds: 1}
    inputs:
      graph: [a b]
    outputs:
      page_ranks:
        - {page: b, rank: 0.625}
        - {page: a, rank: 0.375}
