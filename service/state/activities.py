"""Activities as people say them. Files, rules and the API keep the short names."""

ACTIVITY_WORDS = {
    # The classifier's, which come from KDD's list.
    "guess_passwd": "password guessing",
    "ipsweep": "host sweep",
    "neptune": "SYN flood",
    "portsweep": "port scan",
    "smurf": "ping flood",
    # Those that are more than their name with spaces.
    "dga": "generated domains",
    "dns_commands": "DNS commands",
    "dns_tunnel": "DNS tunnel",
    "doh_tunnel": "DNS-over-HTTPS tunnel",
    "icmp_errors": "ICMP errors",
    "icmp_tunnel": "ICMP tunnel",
}


def in_words(activity: str) -> str:
    """Such as `password guessing` for `guess_passwd`."""
    return ACTIVITY_WORDS.get(activity) or activity.replace("_", " ")
