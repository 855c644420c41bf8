cases:
  a product without returns has a rate of 0:
    inputs:
      orders:
        - {product: tea, amount: 30, status: shipped}
        - {product: tea, amount: 10, status: returned}
        - {product: jam, amount: 5, status: shipped}
        - {product: jam, amount: -5, status: returned}
    outputs:
      return_rates:
        - {product: tea, sold: 40, returned: 10, percent: 25}
        - {product: jam, sold: 5, returned: 0, percent: 0}
