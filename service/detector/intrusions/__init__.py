"""Joins incidents into intrusions, and tells each as a story. All of it is pure functions.

`joining` says which incidents belong together. `telling` makes the `Intrusion` that the API,
`score` and the notifications show, with the help of `prose`, `picture` and `observables`.
"""
