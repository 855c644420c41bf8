format: 1
name: Access-log report
description: Three jobs share one scan and one regex over a web server's log.
inputs:
  log: {path: access.log, format: lines}
jobs:
  days:
    from: log
    bad_records: 10
    steps:
      - regex: {preset: apache_combined}
      - derive:
          day: time::date
      - aggregate:
          by: [day]
          values:
            hits: count(*)
            clients: count(distinct client)
            bytes: sum(bytes)
      - sort: [day]
      - output: by_day
  statuses:
    from: log
    bad_records: 10
    steps:
      - regex: {preset: apache_combined}
      - counter: {name: server_errors, where: status >= 500}
      - output: {name: errors, where: status >= 400, select: [time, status, path]}
      - aggregate:
          by: [status]
          values:
            hits: count(*)
      - sort: [hits desc]
      - output: by_status
  paths:
    from: log
    bad_records: 10
    steps:
      - regex: {preset: apache_combined}
      - aggregate:
          by: [path]
          values:
            hits: count(*)
      - top: {n: 10, order: [hits desc, path]}
      - output: top_paths
