"""The side that feeds a service: replays, live links, and the ways to reach it."""
