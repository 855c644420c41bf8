format: 1
name: Returns by product
description: A diamond. Two jobs read one upstream job in one pass, and a fourth joins them.
inputs:
  orders: {path: orders.csv}
jobs:
  cleaned:
    from: orders
    steps:
      - filter: amount > 0
      - select: [product, amount, status]
  sold:
    from: cleaned
    steps:
      - aggregate:
          by: [product]
          values:
            sold: sum(amount)
  returned:
    from: cleaned
    steps:
      - filter: status = 'returned'
      - aggregate:
          by: [product]
          values:
            returned: sum(amount)
  rates:
    from: sold
    steps:
      - join: {with: returned, by: [product], how: left}
      - derive:
          returned: coalesce(returned, 0)
          percent: round(100 * returned / sold, 1)
      - sort: [percent desc]
      - output: return_rates
