# Alerting rules for Prometheus, on the metrics of `mvx status --prometheus`.
groups:
  - name: mvx
    rules:
      - alert: MvxDoesNotAnswer
        expr: mvx_up == 0
        for: 2m
        annotations:
          summary: "The run {{ $labels.run }} does not answer. Is mvx stopped?"
      - alert: MvxDivergence
        expr: increase(mvx_divergences_total[10m]) > 0
        annotations:
          summary: "A follower of {{ $labels.run }} has diverged. `mvx status` names the report."
      - alert: MvxUnwatched
        expr: max without (variant) (mvx_variant_in_step) == 0 and mvx_main_process_up == 1
        for: 5m
        annotations:
          summary: "No follower of {{ $labels.run }} is in step."
      - alert: MvxFailoverNotReady
        expr: mvx_failover_enabled == 1 and mvx_failover_ready == 0 and mvx_main_process_up == 1
        for: 15m
        annotations:
          summary: "Nobody could take over in {{ $labels.run }}. `mvx status` says why."
      - alert: MvxRecordingStopped
        expr: mvx_recording_running == 0
        annotations:
          summary: "The recording of {{ $labels.run }} has stopped."
      - alert: MvxRecordingFillsUp
        expr: mvx_recording_bytes + 6 * 3600 * mvx_recording_bytes_per_second > mvx_recording_limit_bytes
        for: 15m
        annotations:
          summary: "The recording of {{ $labels.run }} will reach its limit within six hours."
      - alert: MvxHoldsUpServer
        expr: rate(mvx_held_seconds_total[5m]) > 0.01
        for: 5m
        annotations:
          summary: "The leader of {{ $labels.run }} waits for its followers or the recorder."
