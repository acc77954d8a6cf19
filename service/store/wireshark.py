"""Display filters that pick an incident's or a connection's packets out of a capture."""


def display_filter(
    networks: list[str | None],
    protocol: str | None,
    ports: list[int | None],
    since: float | None,
    until: float | None = None,
) -> str | None:
    """None if there are no addresses to go by."""
    terms = [
        f"{'ipv6' if ':' in network else 'ip'}.addr == {network}"
        for network in networks
        if network and not network.endswith("/0")
    ]
    if not any(networks):
        return None
    name = (protocol or "").lower().replace("ipv6-icmp", "icmpv6")
    known_ports = [port for port in ports if port is not None and name in ("tcp", "udp")]
    terms += [f"{name}.port == {port}" for port in known_ports] or filter(None, [name])
    if since is not None:
        terms.append(f"frame.time_epoch >= {since - 0.001:.3f}")
    if until is not None:
        terms.append(f"frame.time_epoch <= {until:.0f}")
    return " && ".join(terms)
