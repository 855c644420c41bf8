format: 1
name: K-means
description: A loop that moves k centres to the middle of their nearest points, until none moves.
params: {k: 3}
inputs:
  points: {path: points.csv}
jobs:
  start:
    from: points
    steps:
      - top: {n: $k, order: [id]}
      - select: {centre: id, cx: x, cy: y, points: "0"}
  centres:
    from: start
    loop:
      max_rounds: 30
      until: moved = 0
      next: means
      keep_rounds: true
      jobs:
        means:
          from: points
          steps:
            - join: {with: previous, how: cross}
            - top:
                n: 1
                by: [id]
                order: ["(x - cx) ^ 2 + (y - cy) ^ 2", centre]
            - aggregate:
                by: [centre, cx, cy]
                values:
                  x: round(avg(x), 6)
                  y: round(avg(y), 6)
                  points: count(*)
            - counter: {name: moved, where: x <> cx or y <> cy}
            - select: {centre: centre, cx: x, cy: y, points: points}
    steps:
      - sort: [centre]
      - output: centres
