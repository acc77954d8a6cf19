"""What is read from payloads.

`session` counts the 13 content features of clear-text sessions, by the `patterns`. `applications`
tells a connection's protocol by its `prefixes`, and `dns` reads DNS.
"""
