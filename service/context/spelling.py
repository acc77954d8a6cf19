"""One spelling for the addresses that people write in many."""

import ipaddress
import re

from flowgauge.feature_extractor.base.addresses import enclosing_network, halves, parse_network

_ADDRESS = r"\d+\.\d+\.\d+\.\d+|[\da-fA-F]*:[\da-fA-F]*:[\da-fA-F:.]*"
_SPACED_RANGE = re.compile(rf"({_ADDRESS})\s*(?:[-\u2013]|to)\s*({_ADDRESS})(?![\w.-])")
_SPACED_MASK = re.compile(r"""(?<=\d)[\s,;|"]+(255\.\d+\.\d+\.\d+)(?![\w.])""")
_SHORT_RANGE = re.compile(r"(\d+\.\d+\.\d+\.)\d+-(\d{1,3})")


def network_text(text: str) -> str:
    """An address or network, as incidents have it. Raises `ValueError` for anything else."""
    address, mask = parse_network(text)
    return enclosing_network(halves(address), halves(2**128 - 1 - mask))


def closed_up(text: str) -> str:
    """With each range, and each address and its mask, as one word."""
    return _SPACED_MASK.sub(r"/\1", _SPACED_RANGE.sub(r"\1-\2", text))


def networks_of(word: str) -> list[str]:
    """Like `network_text`, but a range may take several."""
    first, is_range, last = word.partition("-")
    if not is_range:
        return [network_text(word)]
    if short := _SHORT_RANGE.fullmatch(word):
        last = short[1] + short[2]
    ends = [ipaddress.ip_address(network_text(end)) for end in (first, last)]
    if ends[0].version != ends[1].version:
        raise ValueError("a range cannot have both IPv4 and IPv6")
    return [network_text(str(part)) for part in ipaddress.summarize_address_range(*ends)]
