"""Every sensor metric: its labels besides `sensor`, and its meaning. The docs follow this."""

CURVE_THRESHOLDS = [
    "0",
    "0.001",
    "0.01",
    "0.02",
    *(f"{n / 20:g}" for n in range(1, 20)),
    "0.98",
    "0.99",
    "0.999",
]

Declared = dict[str, tuple[tuple[str, ...], str]]
Sample = tuple[str, float | None, tuple[str, ...]]  # name, value, labels

_OPERATION: Declared = {
    "packets_total": ((), "Packets read"),
    "skipped_packets_total": (("reason",), "Packets that are in no connection"),
    "dropped_packets_total": ((), "Packets that the kernel dropped during live capture"),
    "evictions_total": ((), "Times that a full table let something go early"),
    "connections_total": ((), "Connections scored"),
    "one_sided_connections_total": ((), "Those of which only one direction was seen"),
    "alerts_total": ((), "Connections that alerted, however few lines stand for them"),
    "dropped_alert_lines_total": ((), "Lines for which the alert files or topic had no room"),
    "findings_total": ((), "Behaviour findings that reached their threshold"),
    "suppressed_alerts_total": ((), "Alerts silenced by a rule"),
    "incidents_total": ((), "Incidents opened"),
    "verdicts_total": ((), "Verdicts given or withdrawn"),
    "labels_learned_total": ((), "Labels that the learner took"),
    "refits_total": ((), "Refits adopted"),
    "threshold_changes_total": ((), "Changes of the threshold, a policy's steps included"),
    "refused_messages_total": ((), "Messages that the sensor refused"),
    "lost_messages_total": ((), "Messages that never came, or expired unread in its partition"),
    "lost_records_total": ((), "Records that a waiting sender had no room for"),
    "backlog_messages": ((), "Messages waiting in the sensor's log or partition"),
    "threshold": ((), "The threshold of connections"),
    "finding_threshold": ((), "The threshold of behaviour findings"),
    "policy_holding": ((), "1 if a policy lacks the labels or traffic to act"),
    "live": ((), "1 for a live sensor, 0 for replays"),
    "last_traffic_timestamp_seconds": ((), "When a sender was last heard"),
    "last_label_timestamp_seconds": ((), "When a label or verdict last came; 0 if never"),
    "drift_ratio": ((), "Share of recent connections unlike the training data"),
    "activity_alerts": (("activity",), "The current run's alerts"),
}
_ATTENTION: Declared = {
    "open_incidents": (("priority",), "Incidents that nobody has acted on"),
    "hosts": (("priority",), "Home hosts with unresolved incidents, by their highest priority"),
    "host_risk": (("host", "priority"), "From 0 to 100, of the riskiest hosts above `low`"),
}
_FEED: Declared = {
    "feed_rows_total": ((), "Rows read from a followed feed"),
    "feed_skipped_rows_total": (("reason",), "Rows that could not be used, or came twice"),
    "feed_left_out_rows_total": (("stream",), "Rows of streams that are not used, or too old"),
    "feed_skipped_bytes_total": (("reason",), "Bytes of followed files that are in no row"),
    "feed_late_rows_total": ((), "Rows that came after later ones had been scored"),
    "feed_lag_seconds": ((), "How far the follower is behind what has been written"),
    "feed_last_read_timestamp_seconds": ((), "When the feed last had something new"),
}
_HISTORY: Declared = {
    "history_bytes": ((), "What its hourly summaries take on disk"),
    "history_start_timestamp_seconds": ((), "The earliest traffic that a look back can find"),
    "evicted_summaries_total": ((), "Summaries that went early, for want of space or by damage"),
}
HOST_RATES: Declared = {
    "host_tp_rate": ((), "Share of compromised hosts with a true incident above `low`"),
    "host_fp_rate": ((), "Share of clean hosts with a false one"),
    "host_precision": ((), "Share of the hosts with either that were compromised"),
    "host_lift": ((), "That precision over the share of hosts that are compromised"),
    "host_attack_tp_rate": ((), "Share of attacks with an incident above `low`"),
    "host_false_incidents_a_day": ((), "False incidents above `low`"),
    "host_false_incidents_a_day_per_1000_hosts": ((), "The same, for the size of the network"),
}
HOST_BOUNDS = {
    "host_tp_rate": "tp_interval",
    "host_fp_rate": "fp_interval",
    "host_precision": "precision_interval",
    "host_attack_tp_rate": "attack_tp_interval",
    "host_false_incidents_a_day": "false_incidents_a_day_interval",
}
_BY_HOST: Declared = {
    **HOST_RATES,
    **{f"{name}_bound": (("bound",), f"95% interval of `{name}`") for name in HOST_BOUNDS},
    "host_auc": ((), "Area under the ROC curve of hosts"),
    "host_confusion": (("outcome",), "Hosts by outcome"),
    "host_from_verdicts": ((), "1 if these figures are from verdicts, 0 if from labels"),
    "host_detection_seconds": ((), "Median time until a compromised host was caught"),
    "host_label_attacks": (("attack",), "Attacks with this label"),
    "host_label_tp_rate": (("attack",), "Share of them with an incident above `low`"),
    "host_label_detection_seconds": (("attack",), "Median time until they had one"),
    "incident_precision": (("priority",), "Share of judged incidents that were true"),
    "incident_precision_bound": (("priority", "bound"), "Its 95% interval"),
    "finding_calibration_error": ((), "Mean gap between findings' probabilities and their truth"),
    **{
        name.replace("host", "host_curve", 1): (
            ("threshold",),
            f"`{name}` at this finding threshold",
        )
        for name in HOST_RATES
    },
    "host_curve_alert_ratio": (("threshold",), "Share of hosts with an incident at it"),
}
RATES: Declared = {
    "tp_rate": ((), "Share of attacks that alerted"),
    "fp_rate": ((), "Share of normal connections that alerted"),
    "tp_rate_bound": (("bound",), "95% interval of the TP rate"),
    "fp_rate_bound": (("bound",), "95% interval of the FP rate"),
    "precision": ((), "Share of alerts that were attacks"),
    "f1": ((), "F1"),
    "lift": ((), "Precision over the share of attacks"),
    "lift_ceiling": ((), "The most that lift could be"),
    "auc": ((), "Area under the ROC curve"),
    "confusion_connections": (("outcome",), "Connections by outcome"),
    "labels": (("class",), "Labels, or effective verdicts, behind the rates"),
}
_CURVES: Declared = {
    f"curve_{name}": (("threshold",), f"{meaning} that this threshold would have given")
    for name, meaning in {
        "tp_rate": "TP rate",
        "fp_rate": "FP rate",
        "precision": "Precision",
        "lift": "Lift",
        "alert_ratio": "Share of connections alerting",
        "incident_rate": "Estimated incidents an hour",
    }.items()
}
_ATTACKS: Declared = {
    "attack_connections": (("attack",), "The current run's connections with this label"),
    "attack_tp_rate": (("attack",), "Share of them that alerted"),
    "attack_auc": (("attack",), "Their AUC against normal connections"),
}
_RUNS: Declared = {
    f"run_{name}": (("run",), meaning)
    for name, meaning in {
        "start_timestamp_seconds": "When the run began",
        "finished": "1 once it has ended as planned",
        "connections": "Its connections",
        "alerts": "Its alerts",
        "tp_rate": "Its TP rate",
        "fp_rate": "Its FP rate",
        "f1": "Its F1",
        "lift": "Its lift",
        "auc": "Its AUC",
    }.items()
}
_RECENT: Declared = {
    f"recent_{n}": (labels, f"{text}, lately") for n, (labels, text) in RATES.items()
}

METRICS = (
    _ATTENTION
    | _BY_HOST
    | _OPERATION
    | _FEED
    | _HISTORY
    | RATES
    | _RECENT
    | _CURVES
    | _ATTACKS
    | _RUNS
)

WORKER_METRICS: Declared = {
    "ready": ((), "1 if this worker is ready"),
    "damage_reports": ((), "Lines in `damaged/report.txt`, up to 20"),
    "expired_messages_total": ((), "Messages that left Kafka before this worker could read them"),
    "dead_letters_total": ((), "Messages that this worker sent to the dead-letter topic"),
    "notifications_sent_total": (("recipient",), "Notifications delivered"),
    "notifications_failed_total": (("recipient",), "Attempts that failed"),
    "notifications_waiting": (("recipient",), "Incidents not yet told"),
    "notifications_failing": (("recipient",), "1 if the last attempt failed"),
}
