format: 1
name: Orders
description: Four group-bys over a CSV file with a quoted column. There are 500,000 customers.
inputs:
  data: {path: orders.csv, format: csv}
jobs:
  customers:
    from: data
    steps:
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
