"""The weights that findings start from, as log odds. docs/detection.md explains each input.

They are set by judgement, not fitted. A sum of 0 is a probability of 0.5, and 2.2 is 0.9.
"""

# Each pattern on its own, before any other evidence.
PATTERNS = {
    "beacon": -2.0,
    "polling": -1.5,
    "dead_server": 0.0,
    "long_session": -2.0,
    "upload": -2.2,
    "flood": 2.5,
    "guessed_login": 0.0,
    "dns_commands": -2.1,
    "dns_tunnel": -0.5,
    "dga": -2.5,
    "scan": -0.5,
    "lateral_movement": -1.8,
    "indicator": 0.0,
}

SIGNALS = {
    # A channel's calls.
    "regular": 1.2,
    "like_sized": 1.8,
    "jittered": 0.6,
    "persistent": 0.4,
    "held_open": -1.5,
    "bulky": -1.5,
    "ping": -1.5,
    "outage": -3.0,
    "unanswered": -1.5,
    # Its sessions and volume.
    "long": 2.4,
    "retried": 1.5,
    "streaming": -2.0,
    "volume": 3.6,
    "above_usual": 1.2,
    "rate": 2.0,
    "one_way_udp": -1.5,
    # Its peer.
    "rare_peer": 0.4,
    "shared_peer": -4.0,
    "new_peer": 0.4,
    "nameless": 1.8,
    "not_looked_up": 1.8,
    "odd_port": 1.5,
    "admin_port": 1.0,
    "unrecognised": 0.7,
    "internal": -1.5,
    "visitor": -3.5,
    # Logins.
    "guesses": 1.5,
    "logged": 2.0,
    "from_outside": 0.8,
    # DNS.
    "one_domain": 1.0,
    "other_resolver": 2.2,
    "subdomains": 2.2,
    "long_names": 1.5,
    "data_types": 1.5,
    "answers_used": -4.0,
    "failed_domains": 3.0,
    "random_letters": 2.0,
    "bare_names": 1.5,
    "relay": -3.0,
    # Many targets.
    "targets": 3.2,
    "adjacent": 1.0,
    "web_port": -1.0,
    "usual_port": -5.0,
    "services": 2.2,
    "new_habit": 1.5,
    "from_server": -1.5,
    # Other findings, and the user's own files.
    "same_peer": 1.2,
    "same_host": 0.4,
    "listed": 3.0,
    "role": -8.0,
    "proxy": -1.0,
}
