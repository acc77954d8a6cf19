"""Protocol headers: a frame in, the innermost TCP, UDP or ICMP packet out.

Start with `layers`, which walks from header to header, and `packet`, which it fills in. Each
decoder consumes one header and returns the next layer.
"""
