format: 1
name: As-of join
description: Each trade gets the latest rate of its currency, of which there are 200,000 in all.
inputs:
  data: {path: trades.csv, format: csv}
jobs:
  rates:
    from: data
    steps:
      - filter: quote is not null
      - select: {currency: currency, since: time, rate: quote}
  priced:
    from: data
    steps:
      - join: {with: rates, how: asof, by: [currency], at: {time: since}}
      - output: {name: priced, select: [id, amount, rate]}
