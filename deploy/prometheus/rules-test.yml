# In each group the sensor or worker `bad` must alert, and `good` must not.
rule_files: [rules.yml]
evaluation_interval: 5m
tests:
  - interval: 1m
    input_series:
      - { series: 'flowgauge_ready{instance="bad"}', values: 0x20 }
      - { series: 'flowgauge_ready{instance="good"}', values: 1 0 1x20 }
    alert_rule_test:
      - alertname: FlowgaugeWorkerDown
        eval_time: 10m
        exp_alerts:
          - exp_labels: { instance: bad, severity: critical }
            exp_annotations: { summary: "A worker is down or not ready" }

  - interval: 1m
    input_series:
      - { series: 'flowgauge_live{sensor="bad"}', values: 1x6000 }
      - { series: 'flowgauge_live{sensor="good"}', values: 1x6000 }
      - { series: 'flowgauge_packets_total{sensor="bad"}', values: 0+9x9 81x30 }
      - { series: 'flowgauge_packets_total{sensor="good"}', values: 0+9x40 }
      - { series: 'flowgauge_connections_total{sensor="bad"}', values: 5x40 }
      - { series: 'flowgauge_connections_total{sensor="good"}', values: 5x40 }
    alert_rule_test:
      - alertname: FlowgaugeSensorSilent
        eval_time: 30m
        exp_alerts:
          - exp_labels: { sensor: bad, severity: critical }
            exp_annotations: { summary: "A live sensor has had no traffic for 15 minutes" }

  - interval: 1m
    input_series:
      - { series: 'flowgauge_live{sensor="bad"}', values: 1x5 }
      - { series: 'flowgauge_live{sensor="good"}', values: 1x30 }
    alert_rule_test:
      - alertname: FlowgaugeSensorUnowned
        eval_time: 20m
        exp_alerts:
          - exp_labels: { sensor: bad, severity: critical }
            exp_annotations: { summary: "No worker is scoring a live sensor" }

  - interval: 1m
    input_series:
      - { series: 'flowgauge_backlog_messages{sensor="bad"}', values: 0+100x30 }
      - { series: 'flowgauge_backlog_messages{sensor="good"}', values: 900x5 0x30 }
    alert_rule_test:
      - alertname: FlowgaugeLagging
        eval_time: 20m
        exp_alerts:
          - exp_labels: { sensor: bad, severity: warning }
            exp_annotations: { summary: "Messages are waiting to be scored" }

  - interval: 1m
    input_series:
      - { series: 'flowgauge_lost_messages_total{sensor="bad"}', values: 0 0 4x20 }
      - { series: 'flowgauge_lost_messages_total{sensor="good"}', values: 4x20 }
    alert_rule_test:
      - alertname: FlowgaugeDataLost
        eval_time: 10m
        exp_alerts:
          - exp_labels: { sensor: bad, severity: critical }
            exp_annotations: { summary: "Messages expired or went missing before they were scored" }

  - interval: 1m
    input_series:
      - { series: 'flowgauge_expired_messages_total{instance="bad"}', values: _x100 7x30 }
      - { series: 'flowgauge_expired_messages_total{instance="good"}', values: 7x130 }
    alert_rule_test:
      - alertname: FlowgaugeDataExpired
        eval_time: 2h
        exp_alerts:
          - exp_labels: { instance: bad, severity: critical }
            exp_annotations: { summary: "Kafka deleted messages before a worker read them" }

  - interval: 1m
    input_series:
      - { series: 'flowgauge_dead_letters_total{instance="bad"}', values: 0+1x20 }
      - { series: 'flowgauge_dead_letters_total{instance="good"}', values: 3x20 }
    alert_rule_test:
      - alertname: FlowgaugeDeadLetters
        eval_time: 10m
        exp_alerts:
          - exp_labels: { instance: bad, severity: warning }
            exp_annotations: { summary: "Messages could not be used; the dead-letter topic says why" }

  - interval: 1m
    input_series:
      - { series: 'flowgauge_packets_total{sensor="bad"}', values: 0+10000x30 }
      - { series: 'flowgauge_packets_total{sensor="good"}', values: 0+10000x30 }
      - { series: 'flowgauge_dropped_packets_total{sensor="bad"}', values: 0+50x30 }
      - { series: 'flowgauge_dropped_packets_total{sensor="good"}', values: 0+1x30 }
    alert_rule_test:
      - alertname: FlowgaugeDroppingPackets
        eval_time: 20m
        exp_alerts:
          - exp_labels: { sensor: bad, severity: warning }
            exp_annotations: { summary: "The kernel drops over one packet in a thousand" }

  - interval: 1m
    input_series:
      - { series: 'flowgauge_evictions_total{sensor="bad"}', values: 0+5x30 }
      - { series: 'flowgauge_evictions_total{sensor="good"}', values: 0 9x30 }
    alert_rule_test:
      - alertname: FlowgaugeEvicting
        eval_time: 20m
        exp_alerts:
          - exp_labels: { sensor: bad, severity: warning }
            exp_annotations: { summary: "A table is full, so connections end early" }

  - interval: 1m
    input_series:
      - { series: 'flowgauge_live{sensor="bad"}', values: 1x6000 }
      - { series: 'flowgauge_live{sensor="good"}', values: 1x6000 }
      - { series: 'flowgauge_drift_ratio{sensor="bad"}', values: 0.02x300 0.6x100 }
      - { series: 'flowgauge_drift_ratio{sensor="good"}', values: 0.6x400 }
    alert_rule_test:
      - alertname: FlowgaugeDrift
        eval_time: 6h
        exp_alerts:
          - exp_labels: { sensor: bad, severity: info }
            exp_annotations: { summary: "Far more traffic than usual is unlike the training data" }

  - interval: 1m
    input_series:
      - { series: 'flowgauge_live{sensor="bad"}', values: 1x6000 }
      - { series: 'flowgauge_live{sensor="good"}', values: 1x6000 }
      - { series: 'flowgauge_last_label_timestamp_seconds{sensor="bad"}', values: 60x5000 }
      - { series: 'flowgauge_live{sensor="unlabelled"}', values: 1x6000 }
      - { series: 'flowgauge_last_label_timestamp_seconds{sensor="unlabelled"}', values: 0x5000 }
      - { series: 'flowgauge_last_label_timestamp_seconds{sensor="good"}', values: 200000x5000 }
    alert_rule_test:
      - alertname: FlowgaugeLabelsStale
        eval_time: 80h
        exp_alerts:
          - exp_labels: { sensor: bad, severity: info }
            exp_annotations: { summary: "No verdict for three days, so error rates are going unknown" }

  - interval: 1m
    input_series:
      - { series: 'flowgauge_live{sensor="bad"}', values: 1x6000 }
      - { series: 'flowgauge_live{sensor="good"}', values: 1x6000 }
      - { series: 'flowgauge_recent_fp_rate_bound{sensor="bad", bound="lower"}', values: 0.02x60 }
      - { series: 'flowgauge_recent_fp_rate_bound{sensor="good", bound="lower"}', values: 0.004x60 }
    alert_rule_test:
      - alertname: FlowgaugeFalseAlarms
        eval_time: 40m
        exp_alerts:
          - exp_labels: { sensor: bad, severity: warning }
            exp_annotations: { summary: "The false-positive rate is surely over 1%" }

  - interval: 1m
    input_series:
      - { series: 'flowgauge_open_incidents{sensor="bad", priority="high"}', values: 0 1x20 }
      - { series: 'flowgauge_open_incidents{sensor="good", priority="high"}', values: 1 0x20 }
      - { series: 'flowgauge_open_incidents{sensor="good", priority="low"}', values: 9x20 }
    alert_rule_test:
      - alertname: FlowgaugeHighIncident
        eval_time: 10m
        exp_alerts:
          - exp_labels: { sensor: bad, severity: critical }
            exp_annotations: { summary: "An incident of high priority is open, and nobody has acknowledged it" }

  - interval: 1m
    input_series:
      - { series: 'flowgauge_feed_last_read_timestamp_seconds{sensor="bad"}', values: 60x30 }
      - { series: 'flowgauge_feed_last_read_timestamp_seconds{sensor="good"}', values: 0+60x30 }
    alert_rule_test:
      - alertname: FlowgaugeFeedSilent
        eval_time: 20m
        exp_alerts:
          - exp_labels: { sensor: bad, severity: critical }
            exp_annotations: { summary: "A followed feed has had nothing new for 15 minutes" }

  - interval: 1m
    input_series:
      - { series: 'flowgauge_feed_lag_seconds{sensor="bad"}', values: 400x60 }
      - { series: 'flowgauge_feed_lag_seconds{sensor="good"}', values: 9000x20 2x40 }
    alert_rule_test:
      - alertname: FlowgaugeFeedLagging
        eval_time: 40m
        exp_alerts:
          - exp_labels: { sensor: bad, severity: warning }
            exp_annotations: { summary: "A followed feed is over five minutes behind" }

  - interval: 1m
    input_series:
      - { series: 'flowgauge_feed_rows_total{sensor="bad"}', values: 0+1000x60 }
      - { series: 'flowgauge_feed_rows_total{sensor="good"}', values: 0+1000x60 }
      - { series: 'flowgauge_feed_skipped_rows_total{sensor="bad", reason="x"}', values: 0+50x60 }
      - { series: 'flowgauge_feed_skipped_rows_total{sensor="good", reason="x"}', values: 0+1x60 }
    alert_rule_test:
      - alertname: FlowgaugeFeedSkippingRows
        eval_time: 40m
        exp_alerts:
          - exp_labels: { sensor: bad, severity: warning }
            exp_annotations: { summary: "Over one row in a hundred of a followed feed is skipped" }

  - interval: 1m
    input_series:
      - { series: 'flowgauge_lost_records_total{sensor="bad"}', values: 0 0 400x20 }
      - { series: 'flowgauge_lost_records_total{sensor="good"}', values: 400x20 }
    alert_rule_test:
      - alertname: FlowgaugeSenderDroppedRecords
        eval_time: 10m
        exp_alerts:
          - exp_labels: { sensor: bad, severity: critical }
            exp_annotations: { summary: "A sender's buffer filled while it waited, so records were lost" }

  - interval: 1m
    input_series:
      - { series: 'flowgauge_connections_total{sensor="bad"}', values: 0+100x90 }
      - { series: 'flowgauge_connections_total{sensor="good"}', values: 0+100x90 }
      - { series: 'flowgauge_one_sided_connections_total{sensor="bad"}', values: 0+60x90 }
      - { series: 'flowgauge_one_sided_connections_total{sensor="good"}', values: 0+1x90 }
    alert_rule_test:
      - alertname: FlowgaugeOneSidedTraffic
        eval_time: 1h
        exp_alerts:
          - exp_labels: { sensor: bad, severity: warning }
            exp_annotations: { summary: "Only one direction is seen of over a tenth of the connections" }

  - interval: 1m
    input_series:
      - { series: 'flowgauge_dropped_alert_lines_total{sensor="bad"}', values: 0 0 900x20 }
      - { series: 'flowgauge_dropped_alert_lines_total{sensor="good"}', values: 900x20 }
    alert_rule_test:
      - alertname: FlowgaugeAlertsDropped
        eval_time: 10m
        exp_alerts:
          - exp_labels: { sensor: bad, severity: info }
            exp_annotations: { summary: "Some of a sensor's alert lines were dropped for lack of room" }

  - interval: 1m
    input_series:
      - { series: 'flowgauge_notifications_failing{recipient="bad"}', values: 1x30 }
      - { series: 'flowgauge_notifications_failing{recipient="good"}', values: 1x5 0x25 }
    alert_rule_test:
      - alertname: FlowgaugeNotificationsFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: { recipient: bad, severity: critical }
            exp_annotations: { summary: "Notifications are not being delivered" }

  - interval: 1m
    input_series:
      - { series: 'flowgauge_damage_reports{instance="bad"}', values: 1x20 }
      - { series: 'flowgauge_damage_reports{instance="good"}', values: 0x20 }
    alert_rule_test:
      - alertname: FlowgaugeStateDamaged
        eval_time: 10m
        exp_alerts:
          - exp_labels: { instance: bad, severity: critical }
            exp_annotations: { summary: "Stored state was found damaged or lost; /readyz says what" }
