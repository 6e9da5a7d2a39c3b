# Prometheus rules for the /metrics of `ingest serve`, scraped as the job "ingest".
# docs/metrics.md describes the metrics.
groups:
  - name: ingest-service
    rules:
      - alert: IngestUnreachable
        expr: up{job="ingest"} == 0
        for: 5m
        annotations:
          summary: The API or its Redis is down.
      - alert: IngestNoWorkers
        expr: ingest_workers == 0
        for: 5m
        annotations:
          summary: No worker is running.
      - alert: IngestBeatDown
        expr: time() - ingest_mirror_next_run_timestamp_seconds > 300
        annotations:
          summary: "Mirror {{ $labels.mirror }} is overdue, so no beat is running."
      - alert: IngestConfigRefused
        expr: ingest_config_valid == 0
        for: 5m
        annotations:
          summary: The config file has a mistake, so the last good one is in use.
      - alert: IngestBacklog
        expr: ingest_queue_depth > 100
        for: 30m
        annotations:
          summary: Jobs arrive faster than the workers plan them.

  - name: ingest-mirrors
    rules:
      - alert: IngestMirrorFailing
        # A failure that may pass wakes nobody while the mirror is catching up.
        expr: ingest_mirror_failing == 1 and ingest_mirror_catching_up == 0 and ingest_mirror_paused == 0
        annotations:
          summary: "Mirror {{ $labels.mirror }} failed, and waits for its schedule."
      - alert: IngestUnitsHeld
        expr: ingest_mirror_held_units > 0
        annotations:
          summary: "Mirror {{ $labels.mirror }} has {{ $value }} held. The dashboard says why."
      - alert: IngestMirrorStuck
        # Allow a little more than your longest run.
        expr: ingest_mirror_running_seconds > 6 * 3600
        annotations:
          summary: "Mirror {{ $labels.mirror }} has been running for {{ $value | humanizeDuration }}."
      - alert: IngestMirrorStale
        # For nightly mirrors. Allow each a little more than its schedule.
        expr: ingest_mirror_seconds_since_success > 36 * 3600 and ingest_mirror_paused == 0
        annotations:
          summary: "Mirror {{ $labels.mirror }} has not succeeded for {{ $value | humanizeDuration }}."
      - alert: IngestNoNewData
        expr: ingest_mirror_stale == 1
        annotations:
          summary: "The data of mirror {{ $labels.mirror }} is older than its max_age."
      - alert: IngestLakeUnreadable
        expr: ingest_mirror_lake_readable == 0
        for: 5m
        annotations:
          summary: "The lake of mirror {{ $labels.mirror }} cannot be read."
      - alert: IngestPushBehind
        expr: ingest_push_lag_seconds > 3600 and ingest_push_failing == 1
        annotations:
          summary: "The push of {{ $labels.mirror }} to {{ $labels.target }} has failed for {{ $value | humanizeDuration }}."

  - name: ingest-upkeep
    rules:
      - alert: IngestUpkeepFailing
        expr: ingest_upkeep_failing == 1
        annotations:
          summary: "The upkeep of {{ $labels.lake }} failed."
      - alert: IngestLakeDamaged
        expr: ingest_upkeep_problems > 0
        annotations:
          summary: "The upkeep found problems in {{ $labels.lake }}. `ingest verify` lists them."
