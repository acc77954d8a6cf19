"""What one word of a label means, as far as the word alone can tell.

Nothing is an attack by default. A word is normal, no label or an attack if it is known as such. It
is doubtful if it might well mean normal. Any other word is unfamiliar, and only the file around it
can show that it names an attack: see `LabelNames`.
"""

import difflib
import functools
import re
from typing import Literal, NamedTuple

from flowgauge.feature_extractor.base.schema import NORMAL

ATTACK = "attack"  # when no more is known
ATTACK_PREFIX = "attack:"  # makes any word an attack's name
LONGEST_NAME = 100


def _set(words: str) -> frozenset[str]:
    return frozenset(words.replace(",", " ").split())


# Phrases are written without their spaces, and are looked up without the filler words.
_FILLERS = _set("traffic flow flows connection connections activity packet packets behaviour")
_NORMAL_WORDS = _set(
    "normal benign legitimate legit harmless clean innocent safe good ok okay authorised "
    "authorized approved allowed expected whitelisted allowlisted trusted false"
)
_NORMAL = _NORMAL_WORDS | _set("no negative falsepositive falsealarm fp truenegative")
_ATTACK = _set("true yes positive truepositive tp")
_NO_LABEL = _set(
    "background unknown unlabelled unlabeled nolabel needmanuallabel na nan null tbd todo missing "
    "undefined unclassified unassigned"
)
_REMAINDER = _set("other others else everythingelse rest remainder default misc all any none nil")
_NEGATIONS = _set("no non not never without free un anti")
_MISSPELT = ("normal", "benign", "legitimate", "harmless", "background", "unlabelled", "unknown")

# The names of the public data sets, and ATT&CK's tactics.
_ATTACK_NAMES = _set(
    "apache2 back land mailbomb neptune pod processtable smurf teardrop udpstorm mscan saint satan "
    "ftpwrite imap multihop named phf sendmail snmpguess spy xlock xsnoop loadmodule perl ps xterm "
    "dict generic analysis portmap syn udplag heartbleed bad abnormal cc "
    "resourcedevelopment initialaccess execution persistence defenseevasion credentialaccess "
    "discovery lateralmovement collection commandandcontrol impact"
)
_ATTACK_WORDS = re.compile(
    r"attack|malicious|malware|anomal|intrusion|infiltrat|exfil|exploit|infect|compromis|suspicious"
    r"|scan|sweep|probe|probing|reconn|flood|ddos|drdos|slowloris|slowhttp|amplif|spoof|poison"
    r"|brute|guess|patator|inject|overflow|escalat|shell|rootkit|backdoor|trojan|ransom|phish"
    r"|botnet|beacon|tunnel|warez|fuzz|virus|worm|mirai|cryptomin|threat|hostile|evil"
    r"|\b(dos|bot|c2|cnc|rat|dga|xss|sqli|mitm|nmap|recon|spam|r2l|u2r|rce|cve|apt|miner)\b"
)
_NUMBER = re.compile(r"[+-]?\d+([.,]\d+)?")
_SPREADSHEET_ERROR = re.compile(r"#(n/a|n/?v|[\w/]+[!?])")


class Meaning(NamedTuple):
    """`name` is the label as it is stored: `normal`, an attack's name, or empty for none."""

    certainty: Literal["known", "unfamiliar", "doubtful"]
    name: str
    doubt: str = ""  # completes "it ..."


def spelled(text: str) -> str:
    """In lower case with single spaces, and without KDD's final dot."""
    name = " ".join(text.lower().split()).rstrip(",;").removesuffix(".")
    if len(name) > LONGEST_NAME:
        raise ValueError(f"a label has at most {LONGEST_NAME} characters")
    return name


@functools.lru_cache(maxsize=1 << 14)
def meaning_of(text: str) -> Meaning:
    """Read one label.

    >>> meaning_of("Normal Traffic").name
    'normal'
    >>> meaning_of("non-attack").certainty
    'doubtful'
    """
    name = spelled(text)
    if name.startswith(ATTACK_PREFIX):
        own = name.removeprefix(ATTACK_PREFIX).strip()
        return Meaning("known", ATTACK if own in ("", NORMAL) else own)
    if name.startswith("flow="):  # CTU-13 vouches only for the flows from its hosts
        origin = re.match(r"flow=from-(botnet|normal)", name)
        return Meaning("known", origin[1] if origin else "")
    if _NUMBER.fullmatch(name):
        if (number := float(name.replace(",", "."))) in (0, 1):
            return Meaning("known", ATTACK if number else NORMAL)
        return Meaning("doubtful", name, "is a number other than 0 and 1")
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z])", " ", text).lower())
    words = [word for word in words if word not in _FILLERS] or words
    phrase = "".join(words)
    if not phrase or phrase in _NO_LABEL or _SPREADSHEET_ERROR.fullmatch(name):
        return Meaning("known", "")
    if phrase in _NORMAL or phrase in _ATTACK:
        return Meaning("known", NORMAL if phrase in _NORMAL else ATTACK)
    if phrase in _ATTACK_NAMES:
        return Meaning("known", name)
    if doubt := _doubt(words):
        return Meaning("doubtful", name, doubt)
    return Meaning("known" if _ATTACK_WORDS.search(" ".join(words)) else "unfamiliar", name)


def _doubt(words: list[str]) -> str:
    phrase = "".join(words)
    joined_negation = re.match(r"(non|not|no|un|anti)(.*)", phrase)
    if _NEGATIONS.intersection(words) or (
        joined_negation and _ATTACK_WORDS.match(joined_negation[2])
    ):
        return "is a negation"
    if phrase in _REMAINDER:
        return 'may stand for "everything else"'
    for word in words:
        if word in _NORMAL_WORDS:
            return f"has the word {word!r} in it"
        is_attack_word = word in _ATTACK_NAMES or _ATTACK_WORDS.match(word)
        if not is_attack_word and (similar := _similar(word)):
            is_unknown_attack = similar == word == "unknown" and _ATTACK_WORDS.search(phrase)
            if not is_unknown_attack:
                return f"is near {similar!r}"
    return ""


def _similar(word: str) -> str:
    """A word for normal or for no label that this one contains, shuffles or misspells."""
    for known in _MISSPELT:
        if known in word or sorted(known) == sorted(word):
            return known
    close = difflib.get_close_matches(word, [*_MISSPELT, "clean", "false"], n=1, cutoff=0.75)
    return close[0] if close else ""
