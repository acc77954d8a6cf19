title: DNS that bypasses the resolvers
name: dns_bypass
description: Only hosts with the role resolver may ask servers outside, in the clear or over TLS.
level: medium
tags: [attack.command-and-control, attack.t1071.004]
logsource:
  category: firewall
detection:
  asking:
    direction: outbound
    dst_port: [53, 853]
  allowed:
    src_role: resolver
  condition: asking and not allowed
