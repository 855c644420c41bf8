cases:
  a pause of exactly the gap continues a session:
    inputs:
      clicks:
        - {visitor: ann, time: 2026-03-01 08:00:00}
        - {visitor: ann, time: 2026-03-01 08:30:00}
        - {visitor: ann, time: 2026-03-01 09:00:01}
    outputs:
      sessions:
        - {session: 1, seconds: 1800, clicks: 2}
        - {session: 2, seconds: 0, clicks: 1}
    counters:
      sessions: {single_click_sessions: 1}
