format: 1
name: Pivot
description: 5,000 products by the eight countries that the data turns out to have.
inputs:
  data: {path: orders.csv, format: csv}
jobs:
  units:
    from: data
    steps:
      - pivot: {by: [product], across: country, value: sum(quantity)}
      - output: units
