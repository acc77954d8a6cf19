"""What is read from payloads.

`session` counts the 13 content features of clear-text sessions, by the `patterns`. `applications`
tells a connection's protocol, `server_names` reads TLS and HTTP names, and `dns` reads DNS.
"""
