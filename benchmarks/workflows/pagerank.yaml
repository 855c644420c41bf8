format: 1
name: PageRank
description: A fixed number of rounds over a graph in which every page has links.
params: {rounds: 10}
inputs:
  data: {path: links.csv, format: csv}
jobs:
  pages:
    from: data
    steps:
      - aggregate:
          by: [page]
          values:
            degree: count(*)
      - derive:
          rank: 1::double
  ranks:
    from: pages
    loop:
      max_rounds: $rounds
      next: updated
      jobs:
        received:
          from: data
          steps:
            - join: {with: previous, by: [page]}
            - aggregate:
                by: [target]
                values:
                  received: sum(rank / degree)
        updated:
          from: previous
          steps:
            - join: {with: received, by: {page: target}, how: left}
            - select:
                page: page
                degree: degree
                rank: 0.15 + 0.85 * coalesce(received, 0)
    steps:
      - output: {name: ranks, select: [page, rank]}
