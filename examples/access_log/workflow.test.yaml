cases:
  a hit, an error and a broken line:
    inputs:
      log:
        - '10.0.0.1 - - [01/Mar/2026:08:00:00 +0000] "GET /a HTTP/1.1" 200 100 "-" "curl"'
        - '10.0.0.2 - - [01/Mar/2026:09:00:00 +0000] "GET /a HTTP/1.1" 503 20 "-" "curl"'
        - cut sho
    outputs:
      by_day: [{day: 2026-03-01, hits: 2, clients: 2, bytes: 120}]
      errors: [{status: 503, path: /a}]
      top_paths: [{path: /a, hits: 2}]
    counters:
      statuses: {server_errors: 1, engine.bad_records: 1}
