format: 1
name: PageRank
description: A loop. Each line is a page and the pages that it links to. Pages without links share their rank among all.
params: {damping: 0.85, rounds: 50, tolerance: 0.0001}
inputs:
  graph: {path: links.txt, format: lines}
jobs:
  listed:
    from: graph
    steps:
      - select:
          names: regexp_extract_all(line, '\S+')
      - filter: len(names) > 0
  links:
    from: listed
    steps:
      - select:
          page: names[1]
          target: names[2:]
          degree: len(names) - 1
      - explode: target
  pages:
    description: Every page, even one that is only linked to.
    from: listed
    steps:
      - select:
          page: names
          first: names[1]
          has_links: len(names) > 1
      - explode: page
      - aggregate:
          by: [page]
          values:
            dangling: not bool_or(page = first and has_links)
  size:
    from: pages
    steps:
      - aggregate:
          values:
            n: count(*)
  start:
    from: pages
    steps:
      - join: {with: size, how: cross}
      - derive:
          rank: 1 / n
  ranks:
    from: start
    loop:
      max_rounds: $rounds
      until: change < $tolerance
      next: updated
      jobs:
        received:
          description: The links are partitioned once, in the first round.
          from: links
          steps:
            - join: {with: previous, by: [page]}
            - aggregate:
                by: [target]
                values:
                  received: sum(rank / degree)
        spare:
          from: previous
          steps:
            - aggregate:
                values:
                  spare: coalesce(sum(rank) filter (dangling), 0)
        updated:
          from: previous
          steps:
            - join: {with: received, by: {page: target}, how: left}
            - join: {with: spare, how: cross}
            - derive:
                new: (1 - $damping) / n + $damping * (coalesce(received, 0) + spare / n)
            - counter: {name: change, add: abs(new - rank)}
            - select: {page: page, dangling: dangling, n: n, rank: new}
    steps:
      - select: [page, rank]
      - sort: [rank desc, page]
      - output: page_ranks
