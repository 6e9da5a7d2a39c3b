# Prometheus rules for the /metrics of `ingest serve`, scraped as the job "ingest".
groups:
  - name: ingest
    rules:
      - alert: IngestMirrorStale
        # For nightly mirrors. Allow each a little more than its schedule.
        expr: ingest_mirror_seconds_since_success > 36 * 3600
        annotations:
          summary: "Mirror {{ $labels.mirror }} has not succeeded for {{ $value | humanizeDuration }}."
      - alert: IngestBeatDown
        expr: time() - ingest_mirror_next_run_timestamp_seconds > 300
        annotations:
          summary: "Mirror {{ $labels.mirror }} is overdue, so no beat is running."
      - alert: IngestNoWorkers
        expr: ingest_workers == 0
        for: 5m
        annotations:
          summary: No worker is running.
      - alert: IngestFilesFailedOrHeld
        expr: increase(ingest_files_total{outcome=~"failed|held"}[1h]) > 0
        annotations:
          summary: "Files were {{ $labels.outcome }} in the last hour. The dashboard says why."
      - alert: IngestBacklog
        expr: ingest_queue_depth > 100
        for: 30m
        annotations:
          summary: Jobs arrive faster than the workers plan them.
      - alert: IngestUnreachable
        expr: up{job="ingest"} == 0
        for: 5m
        annotations:
          summary: The API or its Redis is down.
