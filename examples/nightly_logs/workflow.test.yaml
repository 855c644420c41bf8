cases:
  a day is a day in UTC:
    inputs:
      log:
        - '10.0.0.1 - - [01/Mar/2026:08:00:00 +0000] "GET /a HTTP/1.1" 200 100 "-" "curl"'
        - '10.0.0.1 - - [01/Mar/2026:23:30:00 -0500] "GET /b HTTP/1.1" 500 20 "-" "curl"'
    outputs:
      by_day:
        - {day: 2026-03-01, hits: 1, errors: 0}
        - {day: 2026-03-02, hits: 1, errors: 1}
      failing_paths: [{path: /b, errors: 1}]
