title: First remote desktop session to a server
name: first_rdp
description: A host that has not done so in 30 days opens a session to one with the role server.
level: medium
tags: [attack.lateral-movement, attack.t1021.001]
logsource:
  product: zeek
  service: conn
detection:
  session:
    id.resp_p: 3389
    dst_role: server
    new_channel: true
    resp_bytes|gt: 10000
  condition: session
