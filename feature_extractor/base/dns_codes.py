"""The names of DNS's query types and response codes."""

QUERY_TYPES = {
    "A": 1, "NS": 2, "CNAME": 5, "SOA": 6, "NULL": 10, "PTR": 12, "HINFO": 13, "MX": 15, "TXT": 16,
    "KEY": 25, "AAAA": 28, "SRV": 33, "NAPTR": 35, "DS": 43, "SSHFP": 44, "DNSKEY": 48, "SVCB": 64,
    "HTTPS": 65, "AXFR": 252, "ANY": 255, "*": 255, "CAA": 257,
}  # fmt: skip
RCODES = {"NOERROR": 0, "FORMERR": 1, "SERVFAIL": 2, "NXDOMAIN": 3, "NOTIMP": 4, "REFUSED": 5}
