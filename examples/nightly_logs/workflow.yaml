format: 1
name: Nightly logs
description: Reports over a log that grows and is rotated. Each run parses only the new lines.
inputs:
  log: {path: logs/access.log*, format: lines}
jobs:
  days:
    from: log
    steps:
      - regex: {preset: apache_combined}
      - aggregate:
          by: {day: time::date}
          values:
            hits: count(*)
            errors: count(*) filter (status >= 500)
      - sort: [day]
      - output: by_day
  failures:
    from: log
    steps:
      - regex: {preset: apache_combined}
      - filter: status >= 500
      - aggregate:
          by: [path]
          values:
            errors: count(*)
      - top: {n: 10, order: [errors desc]}
      - output: failing_paths
