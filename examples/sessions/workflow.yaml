format: 1
name: Sessions from clicks
description: Three shuffles in one chain. A pause of more than the gap starts a visitor's next session.
params: {gap_minutes: 30}
inputs:
  clicks: {path: clicks.csv}
jobs:
  sessions:
    from: clicks
    steps:
      - window:
          by: [visitor]
          order: [time]
          values:
            starts: coalesce(time - lag(time) > to_minutes($gap_minutes), true)
      - window:
          by: [visitor]
          order: [time]
          values:
            session: count_if(starts)
      - aggregate:
          by: [visitor, session]
          values:
            started: min(time)
            seconds: date_diff('second', min(time), max(time))
            clicks: count(*)
      - counter: {name: single_click_sessions, where: clicks = 1}
      - output: sessions
