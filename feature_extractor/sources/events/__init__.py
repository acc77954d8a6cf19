"""Events from other sensors' logs.

`zeek` and `suricata` read the Internet's protocols, and the two `_windows` modules those of a
Windows domain. `rows` has what they share.
"""
