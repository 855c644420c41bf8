cases:
  readings below the floor are left out:
    jobs: [hlog]
    params: {floor: 50}
    inputs:
      feed:
        - a,b,c,d,e,dev1,7,49,i,j
        - a,b,c,d,e,dev1,7,50,i,j
        - a,b,c,d,e,dev1,7,600,i,j
    outputs:
      hlog_by_port: [{device: dev1, port: 7, readings: 2, errors: 650}]
    counters:
      hlog: {severe: 1}
