format: 1
name: Feed
description: Four aggregating jobs over lines of two record types.
inputs:
  data: {path: feed.csv, format: lines}
jobs:
  errors:
    from: data
    steps:
      - split: {fields: 10, columns: {device: 6, port: {field: 7, type: integer}, errors: {field: 8, type: bigint}}}
      - filter: errors >= 100
      - aggregate:
          by: [device, port]
          values:
            readings: count(*)
            errors: sum(errors)
      - output: errors
  signals:
    from: data
    steps:
      - split: {fields: 10, columns: {region: 3, signal: {field: 9, type: bigint}, status: 10}}
      - aggregate:
          by: [region, status]
          values:
            readings: count(*)
            weakest: min(signal)
      - output: signals
  rates:
    from: data
    steps:
      - split: {fields: 64, columns: {device: 3, port: {field: 4, type: integer}, rate: {field: 63, type: bigint}}}
      - aggregate:
          by: [device, port]
          values:
            rate: avg(rate)
      - output: rates
  states:
    from: data
    steps:
      - split: {fields: 64, columns: {device: 3, retrains: {field: 20, type: bigint}, state: 64}}
      - aggregate:
          by: [device, state]
          values:
            readings: count(*)
            retrains: max(retrains)
      - output: states
