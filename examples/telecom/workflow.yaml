format: 1
name: Telecom feed
description: The files mix 10-field hlog lines with 64-field dsl lines. Each has its own job, and both share one scan.
params: {floor: 100}
inputs:
  feed: {path: data/feed-*.csv, format: lines}
jobs:
  hlog:
    description: Errors on each port, counting only readings at or above the floor.
    from: feed
    steps:
      - split: {fields: 10, columns: {device: 6, port: {field: 7, type: integer}, errors: {field: 8, type: bigint}}}
      - filter: errors >= $floor
      - counter: {name: severe, where: errors >= 500}
      - aggregate:
          by: [device, port]
          values:
            readings: count(*)
            errors: sum(errors)
      - sort: [errors desc]
      - output: hlog_by_port
  dsl:
    description: The average line rate of each port.
    from: feed
    steps:
      - split: {fields: 64, columns: {device: 3, port: {field: 4, type: integer}, rate: {field: 63, type: bigint}}}
      - aggregate:
          by: [device, port]
          values:
            rate: round(avg(rate), 2)
      - sort: [device, port]
      - output: dsl_by_port
