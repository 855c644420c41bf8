format: 1
name: Orders, checked
description: The jobs of orders.yaml, with three checks of every row.
inputs:
  data: {path: orders.csv, format: csv}
jobs:
  customers:
    from: data
    steps:
      - check: {name: counted, expect: quantity > 0}
      - check: {name: priced, expect: price between 1 and 1000}
      - check: {name: known, expect: "status in ('paid', 'shipped', 'returned')"}
      - aggregate:
          by: [customer]
          values:
            orders: count(*)
            revenue: round(sum(quantity * price), 2)
      - output: customers
  products:
    from: data
    steps:
      - aggregate:
          by: [product]
          values:
            units: sum(quantity)
            price: avg(price)
      - output: products
  days:
    from: data
    steps:
      - filter: status <> 'returned'
      - aggregate:
          by: [day]
          values:
            revenue: round(sum(quantity * price), 2)
      - output: days
  countries:
    from: data
    steps:
      - aggregate:
          by: [country, status]
          values:
            orders: count(*)
            dearest: max(price)
      - output: countries
