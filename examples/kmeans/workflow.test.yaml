cases:
  two pairs of points:
    params: {k: 2}
    inputs:
      points: [{id: 1, x: 0, y: 0}, {id: 2, x: 10, y: 0}, {id: 3, x: 0, y: 2}, {id: 4, x: 10, y: 4}]
    outputs:
      centres:
        - {centre: 1, cx: 0, cy: 1, points: 2}
        - {centre: 2, cx: 10, cy: 2, points: 2}
