# Grouped by sensor, since a sensor's series move between workers.
groups:
  - name: flowgauge
    rules:
      - alert: FlowgaugeWorkerDown
        expr: up{job="flowgauge"} == 0 or flowgauge_ready == 0
        for: 2m
        labels: { severity: critical }
        annotations: { summary: "A worker is down or not ready" }

      - alert: FlowgaugeSensorSilent
        expr: >
          sum by (sensor) (increase(flowgauge_packets_total[10m]) + increase(flowgauge_connections_total[10m])) == 0
          and on (sensor) flowgauge_live == 1
        for: 5m
        labels: { severity: critical }
        annotations: { summary: "A live sensor has had no traffic for 15 minutes" }

      - alert: FlowgaugeSensorUnowned
        expr: max by (sensor) (max_over_time(flowgauge_live[1d])) == 1 unless on (sensor) flowgauge_live
        for: 2m
        labels: { severity: critical }
        annotations: { summary: "No worker is scoring a live sensor" }

      - alert: FlowgaugeLagging
        expr: max by (sensor) (flowgauge_backlog_messages) > 300
        for: 10m
        labels: { severity: warning }
        annotations: { summary: "Messages are waiting to be scored" }

      - alert: FlowgaugeDataLost
        expr: sum by (sensor) (increase(flowgauge_lost_messages_total[1h])) > 0
        labels: { severity: critical }
        annotations: { summary: "Messages expired or went missing before they were scored" }

      # A worker may count these before its first scrape, which `increase` would not see.
      - alert: FlowgaugeDataExpired
        expr: >
          flowgauge_expired_messages_total > 0
          unless flowgauge_expired_messages_total == flowgauge_expired_messages_total offset 1h
        labels: { severity: critical }
        annotations: { summary: "Kafka deleted messages before a worker read them" }

      - alert: FlowgaugeDeadLetters
        expr: increase(flowgauge_dead_letters_total[15m]) > 0
        labels: { severity: warning }
        annotations: { summary: "Messages could not be used; the dead-letter topic says why" }

      - alert: FlowgaugeDroppingPackets
        expr: >
          sum by (sensor) (rate(flowgauge_dropped_packets_total[5m]))
          > 0.001 * sum by (sensor) (rate(flowgauge_packets_total[5m]))
        for: 5m
        labels: { severity: warning }
        annotations: { summary: "The kernel drops over one packet in a thousand" }

      - alert: FlowgaugeEvicting
        expr: sum by (sensor) (rate(flowgauge_evictions_total[5m])) > 0
        for: 10m
        labels: { severity: warning }
        annotations: { summary: "A table is full, so connections end early" }

      - alert: FlowgaugeDrift
        expr: >
          max by (sensor) (flowgauge_drift_ratio)
          > 0.15 + avg by (sensor) (avg_over_time(flowgauge_drift_ratio[7d]))
          and on (sensor) flowgauge_live == 1
        for: 30m
        labels: { severity: info }
        annotations: { summary: "Far more traffic than usual is unlike the training data" }

      # A sensor that has never had a verdict reports 0, and is not meant to have any.
      - alert: FlowgaugeLabelsStale
        expr: >
          time() - max by (sensor) (flowgauge_last_label_timestamp_seconds > 0) > 3 * 86400
          and on (sensor) flowgauge_live == 1
        for: 1h
        labels: { severity: info }
        annotations: { summary: "No verdict for three days, so error rates are going unknown" }

      - alert: FlowgaugeFalseAlarms
        expr: >
          max by (sensor) (flowgauge_recent_fp_rate_bound{bound="lower"}) > 0.01
          and on (sensor) flowgauge_live == 1
        for: 30m
        labels: { severity: warning }
        annotations: { summary: "The false-positive rate is surely over 1%" }

      - alert: FlowgaugeHighIncident
        expr: max by (sensor) (flowgauge_open_incidents{priority="high"}) > 0
        labels: { severity: critical }
        annotations: { summary: "An incident of high priority is open, and nobody has acknowledged it" }

      - alert: FlowgaugeFeedSilent
        expr: time() - max by (sensor) (flowgauge_feed_last_read_timestamp_seconds) > 900
        labels: { severity: critical }
        annotations: { summary: "A followed feed has had nothing new for 15 minutes" }

      - alert: FlowgaugeFeedLagging
        expr: max by (sensor) (flowgauge_feed_lag_seconds) > 300
        for: 30m
        labels: { severity: warning }
        annotations: { summary: "A followed feed is over five minutes behind" }

      - alert: FlowgaugeFeedSkippingRows
        expr: >
          sum by (sensor) (rate(flowgauge_feed_skipped_rows_total[15m]))
          > 0.01 * sum by (sensor) (rate(flowgauge_feed_rows_total[15m]))
        for: 15m
        labels: { severity: warning }
        annotations: { summary: "Over one row in a hundred of a followed feed is skipped" }

      - alert: FlowgaugeSenderDroppedRecords
        expr: sum by (sensor) (increase(flowgauge_lost_records_total[1h])) > 0
        labels: { severity: critical }
        annotations: { summary: "A sender's buffer filled while it waited, so records were lost" }

      - alert: FlowgaugeOneSidedTraffic
        expr: >
          sum by (sensor) (rate(flowgauge_one_sided_connections_total[30m]))
          > 0.1 * sum by (sensor) (rate(flowgauge_connections_total[30m]))
        for: 30m
        labels: { severity: warning }
        annotations: { summary: "Only one direction is seen of over a tenth of the connections" }

      - alert: FlowgaugeAlertsDropped
        expr: sum by (sensor) (increase(flowgauge_dropped_alert_lines_total[1h])) > 0
        labels: { severity: info }
        annotations: { summary: "Some of a sensor's alert lines were dropped for lack of room" }

      - alert: FlowgaugeNotificationsFailing
        expr: max by (recipient) (flowgauge_notifications_failing) == 1
        for: 10m
        labels: { severity: critical }
        annotations: { summary: "Notifications are not being delivered" }

      - alert: FlowgaugeStateDamaged
        expr: flowgauge_damage_reports > 0
        labels: { severity: critical }
        annotations: { summary: "Stored state was found damaged or lost; /readyz says what" }
