route:
  receiver: team
  group_by: [alertname, topic]
  group_wait: 10s
  group_interval: 5m
  repeat_interval: 12h

receivers:
  # Until you add Slack, Telegram or a webhook here, alerts show only at http://localhost:9093.
  # See docs/deployment.md.
  - name: team

# One fault, one message.
inhibit_rules:
  - source_matchers: ['alertname =~ "MoodwireNoWorkers|MoodwireStoreDown"']
    target_matchers: ['alertname =~ "MoodwireWorkerDown|MoodwireCountsStale|MoodwireLagGrowing"']
  - source_matchers: ['alertname = "MoodwireSourceDown"']
    target_matchers: ['alertname = "MoodwireSourceStalled"']
    equal: [source]
  - source_matchers: ['alertname = "MoodwireHistoryDown"']
    target_matchers: ['alertname = "MoodwireHistoryBehind"']

templates: [messages.tmpl]
