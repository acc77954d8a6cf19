title: A till talks to the Internet
name: till_to_internet
description: Tills reach only the shop's own servers. Name them in the asset file, with the role till.
level: high
tags: [attack.command-and-control, attack.t1071]
logsource:
  category: firewall
detection:
  leaving:
    src_role: till
    direction: outbound
  condition: leaving
