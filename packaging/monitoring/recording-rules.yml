# These few series keep long queries cheap, and are the ones to pass on from a cluster's Prometheus to a central one.
groups:
  - name: gputally-totals
    rules:
      - record: user:gputally_energy_joules:rate5m
        expr: sum by (user) (rate(gputally_user_energy_joules_total[5m]))
      - record: user:gputally_gpu_seconds:rate5m
        expr: sum by (user) (rate(gputally_user_gpu_seconds_total[5m]))
      - record: user:gputally_held_seconds:rate5m
        expr: sum by (user) (rate(gputally_user_held_seconds_total[5m]))
      - record: job_id:gputally_energy_joules:rate5m
        expr: sum by (job_id, user) (rate(gputally_job_energy_joules_total[5m]))
      - record: job_id:gputally_gpu_seconds:rate5m
        expr: sum by (job_id, user) (rate(gputally_job_gpu_seconds_total[5m]))
      - record: instance:gputally_energy_joules:rate5m
        expr: sum by (instance) (rate(gputally_gpu_energy_joules_total[5m]))
      - record: part:gputally_ledger_joules:rate5m
        expr: sum by (part) (rate(gputally_gpu_ledger_joules_total[5m]))
      - record: part:gputally_ledger_seconds:rate5m
        expr: sum by (part) (rate(gputally_gpu_ledger_seconds_total[5m]))
