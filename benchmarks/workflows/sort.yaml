format: 1
name: Sort
description: Records of 100 bytes in one total order.
inputs:
  data: {path: records.csv, format: csv}
jobs:
  sorted:
    from: data
    steps:
      - sort: [key, id]
      - output: sorted
