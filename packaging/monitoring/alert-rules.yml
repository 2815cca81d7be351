groups:
  - name: gputally-alerts
    rules:
      - alert: GputallyDown
        expr: up{job="gputally"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "gputally on {{ $labels.instance }} does not answer"
      - alert: GputallyStale
        expr: increase(gputally_accounted_seconds_total[5m]) == 0 and gputally_driver_up == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The figures of {{ $labels.instance }} stand still"
      - alert: GputallyHistoryFailing
        expr: gputally_history_ok == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot write its history; its journal says why"
      - alert: GpuDriverDown
        expr: gputally_driver_up == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The NVIDIA driver on {{ $labels.instance }} does not start; gputally's journal says why"
      - alert: GpuDown
        expr: gputally_gpu_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "GPU {{ $labels.gpu }} on {{ $labels.instance }} is lost, or its driver hangs"
      - alert: GpuXid
        expr: time() - gputally_gpu_last_xid_timestamp_seconds < 900
        labels: {severity: warning}
        annotations:
          summary: "GPU {{ $labels.gpu }} on {{ $labels.instance }} reported Xid {{ $labels.xid }}"
      - alert: GpuMemoryErrors
        expr: increase(gputally_gpu_ecc_uncorrected_total[1h]) > 0
        labels: {severity: critical}
        annotations:
          summary: "GPU {{ $labels.gpu }} on {{ $labels.instance }} has uncorrected memory errors"
      # A busy card is at its power cap by design, so that reason is left out.
      - alert: GpuThrottled
        expr: avg_over_time(gputally_gpu_throttled{reason!="power-cap"}[15m]) > 0.5
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "GPU {{ $labels.gpu }} on {{ $labels.instance }} is slowed: {{ $labels.reason }}"
      - alert: GpuHeldIdle
        expr: rate(gputally_user_held_seconds_total[1h]) > 0.95 and rate(gputally_user_gpu_seconds_total[1h]) < 0.01
        for: 1h
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.user }} has held GPU {{ $labels.gpu }} on {{ $labels.instance }} for two hours unused"
