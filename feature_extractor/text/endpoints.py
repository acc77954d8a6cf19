"""The names under which tables give a connection's two ends."""

ENDPOINTS = ("src_ip", "src_port", "dst_ip", "dst_port")
