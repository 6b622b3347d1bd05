groups:
  - name: looplat
    rules:
      - alert: EventLoopHung
        expr: looplat_ongoing_stall_seconds > 10
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.program }} in {{ $labels.cgroup }} has not had a turn for {{ $value | humanizeDuration }}"
      # Prometheus 3 rewrites the label le="1" as le="1.0".
      - alert: EventLoopStalled
        expr: >-
          increase(looplat_turn_seconds_count[5m])
          - ignoring (le) increase(looplat_turn_seconds_bucket{le=~"1|1.0"}[5m]) > 0.5
          and sum without (cause) (increase(looplat_stall_seconds_total[5m])) > 1
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.program }} in {{ $labels.cgroup }} stalled for over a second"
      - alert: EventLoopBlocked
        expr: rate(looplat_hotspot_seconds_total{verdict!="leave",cause!="pool-starved"}[5m]) > 0.05
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.function }} holds the loop ({{ $labels.cause }}): {{ $labels.verdict }} it"
      - alert: EventLoopShortOfCpu
        expr: rate(looplat_stall_seconds_total{cause=~"cpu-wait|throttled"}[5m]) > 0.05
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.program }} in {{ $labels.cgroup }} stalls for lack of a CPU ({{ $labels.cause }})"
      - alert: EventLoopSaturated
        expr: avg_over_time(looplat_loop_utilization_ratio[5m]) > 0.85
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.program }} in {{ $labels.cgroup }} is busy {{ $value | humanizePercentage }} of the time"
      - alert: WorkerPoolStarved
        expr: rate(looplat_pool_starved_seconds_total[5m]) > 0.05
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Tasks of {{ $labels.program }} in {{ $labels.cgroup }} wait for a pool thread"
      - alert: LooplatNotRecording
        expr: increase(looplat_recording_failures_total[15m]) > 0 or looplat_recording == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "looplat on {{ $labels.instance }} cannot write recordings; its log has the cause"
      - alert: LooplatStale
        expr: looplat_data_age_seconds > 30
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "looplat on {{ $labels.instance }} has not updated its metrics for {{ $value | humanizeDuration }}"
