# Every selector names a live job, so that a replay's series never alert.
# Each `serve` exports the same shared counts: take their max or min, never their sum.
# A `watch` is scraped as the job moodwire, like a `serve`.
groups:
  - name: moodwire-topics
    rules:
      - alert: MoodwireShift
        expr: max by (topic, kind) (moodwire_shift_size{job="moodwire"})
        keep_firing_for: 2m # A restart of `serve` does not end a shift.
        labels: { severity: warning }
        annotations:
          summary: >-
            {{ $labels.topic }}:
            {{ if eq $labels.kind "surge" }}{{ printf "%.1f" $value }} times the usual number of posts
            {{- else }}a {{ $labels.kind }} in net sentiment ({{ printf "%+.2f" $value }}){{ end }}
          link: >-
            {{ with query `moodwire_server_info{job="moodwire"}` }}{{ first . | label "public_url" }}
            {{- else }}http://localhost:8000/{{ end }}?topic={{ $labels.topic | urlquery }}
          runbook: docs/metrics.md#moodwireshift

  - name: moodwire-pipeline
    rules:
      # A `watch` needs no worker and no ingest. The last day counts, so that its own stop raises one alert.
      - record: job:moodwire_only_watch:max
        expr: |
          max by (job) (max_over_time(moodwire_server_info{job="moodwire", command="watch"}[1d]))
          unless on (job) moodwire_server_info{job="moodwire", command="serve"}

      - alert: MoodwireSourceDown
        expr: |
          max by (source) (moodwire_source_down{job="moodwire-ingest"}) == 1
          or max by (source) (
            label_replace(moodwire_input_state{job="moodwire", state="down"}, "source", "$1", "input", "(.*)")
          )
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.source }} cannot be read"
          runbook: docs/metrics.md#moodwiresourcedown

      - alert: MoodwireSourceStalled
        # A feed may well be quiet overnight, and files end.
        expr: |
          time() - max by (source) (
            moodwire_source_last_item_timestamp_seconds{job="moodwire-ingest", source!~"files|https?://.*"}
          ) > 10 * 60
          or
          time() - max by (source) (
            moodwire_source_last_item_timestamp_seconds{job="moodwire-ingest", source=~"https?://.*"}
          ) > 24 * 3600
        labels: { severity: warning }
        annotations:
          summary: Nothing has come from {{ $labels.source }} for {{ humanizeDuration $value }}
          runbook: docs/metrics.md#moodwiresourcestalled

      - alert: MoodwireIngestDown
        expr: absent(up{job="moodwire-ingest"} == 1) unless on () job:moodwire_only_watch:max
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: No ingest is running
          runbook: docs/metrics.md#moodwireingestdown

      - alert: MoodwireLagGrowing
        # A record holds one post or hundreds, so whether a lag is large is judged in seconds.
        expr: |
          sum(moodwire_worker_lag_records{job="moodwire-worker"})
          and deriv(sum(moodwire_worker_lag_records{job="moodwire-worker"})[10m:1m]) > 0
          and time() - max(moodwire_counted_until_timestamp_seconds{job="moodwire"}) > 60
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: The workers are falling behind, with {{ humanize $value }} Kafka records waiting
          runbook: docs/metrics.md#moodwirelaggrowing

      - alert: MoodwireDeadLetters
        expr: sum(increase(moodwire_worker_dead_letters_total{job="moodwire-worker"}[10m])) > 10
        labels: { severity: warning }
        annotations:
          summary: About {{ printf "%.0f" $value }} unreadable items were set aside in ten minutes
          runbook: docs/metrics.md#moodwiredeadletters

      - alert: MoodwireDeadLettersRefused
        expr: sum(increase(moodwire_worker_refused_dead_letters_total{job="moodwire-worker"}[10m])) > 0
        labels: { severity: warning }
        annotations:
          summary: Kafka refuses the dead letters, so unreadable items are not set aside
          runbook: docs/metrics.md#moodwiredeadlettersrefused

      - alert: MoodwireWorkerDown
        # A stopped container leaves DNS and has no `up` at all, so compare with the usual number.
        expr: |
          ceil(quantile_over_time(0.5, count(up{job="moodwire-worker"})[1h:1m]))
          - sum(up{job="moodwire-worker"}) > 0
        for: 3m
        labels: { severity: warning }
        annotations:
          summary: "Workers missing: {{ $value }}"
          runbook: docs/metrics.md#moodwireworkerdown

      - alert: MoodwireNoWorkers
        expr: absent(up{job="moodwire-worker"} == 1) unless on () job:moodwire_only_watch:max
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: No worker is running, so nothing is counted
          runbook: docs/metrics.md#moodwirenoworkers

      - alert: MoodwireTopicsFileBroken
        expr: max(moodwire_worker_topics_file_broken{job="moodwire-worker"} or moodwire_topics_refused{job="moodwire"}) == 1
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: An edit of the topics was refused, and the old ones are still counted
          runbook: docs/metrics.md#moodwiretopicsfilebroken

      - alert: MoodwireTopicsOverruled
        # It is normal while workers are replaced one by one.
        expr: sum(moodwire_worker_topics_overruled{job="moodwire-worker"}) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Workers that count other topics than they were given: {{ $value }}"
          runbook: docs/metrics.md#moodwiretopicsoverruled

      - alert: MoodwireServeDown
        expr: absent(up{job="moodwire"} == 1)
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: No serve or watch is running, so there is no page and no shift alert
          runbook: docs/metrics.md#moodwireservedown

      - alert: MoodwireStoreDown
        expr: max(moodwire_store_up{job="moodwire"}) == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: The counts cannot be read from Redis
          runbook: docs/metrics.md#moodwirestoredown

      - alert: MoodwireCountsStale
        # Counts whose sources have all ended are not behind.
        expr: |
          min(moodwire_stale{job="moodwire"}) == 1
          unless on () (
            moodwire_input_state{job="moodwire", state="ended"}
            unless on () moodwire_input_state{job="moodwire", state!="ended"}
          )
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: The counts are behind, so shifts are found late
          runbook: docs/metrics.md#moodwirecountsstale

  - name: moodwire-history
    rules:
      - alert: MoodwireHistoryDown
        expr: |
          min(moodwire_history_up{job="moodwire"}) == 0
          or sum(increase(moodwire_keep_failures_total{job="moodwire-keep"}[2m])) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: The history cannot be read or written
          runbook: docs/metrics.md#moodwirehistorydown

      - alert: MoodwireHistoryBehind
        expr: min(moodwire_history_behind{job="moodwire"}) == 1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: The history is behind the counts, so searches miss the latest posts
          runbook: docs/metrics.md#moodwirehistorybehind

      - alert: MoodwireDeletesNotPurged
        # Purges are at most six hours apart, and the promise is a day.
        expr: max(moodwire_history_oldest_unpurged_delete_seconds{job="moodwire-keep"}) > 12 * 3600
        labels: { severity: warning }
        annotations:
          summary: A deleted post has stayed in the history's files for {{ humanizeDuration $value }}
          runbook: docs/metrics.md#moodwiredeletesnotpurged

  - name: moodwire-losses
    interval: 1m
    rules:
      - record: reason:moodwire_gaps:max
        expr: max by (reason) (moodwire_gaps_total{job="moodwire"})

      - alert: MoodwireRecordsLost
        # Not increase(): after a long stop, the gap is counted before the new `serve` is first scraped.
        expr: |
          reason:moodwire_gaps:max > 0
          unless reason:moodwire_gaps:max == last_over_time(reason:moodwire_gaps:max[30d] offset 1h)
        labels: { severity: critical }
        annotations:
          summary: Posts were gone before they were counted ({{ $labels.reason }})
          runbook: docs/metrics.md#moodwirerecordslost
