format: 1
name: Log
description: Four jobs over an access log, each starting with the same regex.
inputs:
  data: {path: access.log, format: lines}
jobs:
  statuses:
    from: data
    steps:
      - regex: {preset: apache_combined}
      - aggregate:
          by: [status]
          values:
            hits: count(*)
      - output: statuses
  paths:
    from: data
    steps:
      - regex: {preset: apache_combined}
      - aggregate:
          by: [path]
          values:
            hits: count(*)
            bytes: sum(bytes)
      - output: paths
  clients:
    from: data
    steps:
      - regex: {preset: apache_combined}
      - filter: status >= 400
      - aggregate:
          by: [client]
          values:
            errors: count(*)
      - output: clients
  days:
    from: data
    steps:
      - regex: {preset: apache_combined}
      - derive:
          day: time::date
      - aggregate:
          by: [day]
          values:
            hits: count(*)
            bytes: sum(bytes)
      - output: days
