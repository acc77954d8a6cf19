"""Protocol headers: a frame in, the innermost TCP, UDP or ICMP packet out."""
