"""KDD's four families of attack, and `other`."""

import re

_KDD = {
    "DoS": "apache2 back land mailbomb neptune pod processtable smurf teardrop udpstorm",
    "probe": "ipsweep mscan nmap portsweep saint satan",
    "R2L": "ftp_write guess_passwd imap multihop named phf sendmail snmpgetattack snmpguess spy "
    "warezclient warezmaster worm xlock xsnoop",
    "U2R": "buffer_overflow httptunnel loadmodule perl ps rootkit sqlattack xterm",
}
_BY_NAME = {name: family for family, names in _KDD.items() for name in names.split()}
_BY_WORD = {
    "probe": "scan|sweep|probe|recon",
    "DoS": "(?<![a-z])d?dos|flood|slowloris|amplif|reflect",
    "R2L": "r2l|guess|brute|dict|patator|injection|xss",
    "U2R": "u2r|overflow|escalat|shellcode",
}


def family_of(activity: str) -> str:
    """By KDD's list of names, or else by the words in the name."""
    by_word = (family for family, words in _BY_WORD.items() if re.search(words, activity))
    return _BY_NAME.get(activity) or next(by_word, "other")
