format: 1
name: Keyed SQL
description: A query that groups by 500,000 customers.
inputs:
  data: {path: orders.csv, format: csv}
jobs:
  customers:
    from: data
    steps:
      - sql: |
          select customer, count(*) as orders, round(sum(quantity * price), 2) as revenue
          from rows where status <> 'returned' group by all
      - output: customers
