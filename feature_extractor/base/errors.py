"""The one error that users are meant to see."""


class InputError(Exception):
    """Something the user gave cannot be used. The message names it and the cause."""

    def __init__(self, source: object, cause: str) -> None:
        super().__init__(f"{source}: {cause}")


def printable(text: str) -> str:
    """Text from a file, made safe for a terminal."""
    if text.isprintable():
        return text
    return "".join(character if character.isprintable() else "?" for character in text)
