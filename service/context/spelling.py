"""One spelling for the addresses that people write in many."""

from flowgauge.feature_extractor.base.addresses import enclosing_network, halves, parse_network


def network_text(text: str) -> str:
    """An address or network, as incidents have it. Raises `ValueError` for anything else."""
    address, mask = parse_network(text)
    return enclosing_network(halves(address), halves(2**128 - 1 - mask))
