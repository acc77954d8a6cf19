"""Where packets come from: bytes in, batches of `frames` out.

`pcap` and `pcapng` parse files, and `ring` reads the memory that Linux captures into.
"""
