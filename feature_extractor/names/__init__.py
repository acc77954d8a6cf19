"""The names behind addresses. Start at `stage`, which gives records their responders' names.

`recent` is the capped map that it remembers DNS answers in, and `cleaning` makes names safe.
"""
