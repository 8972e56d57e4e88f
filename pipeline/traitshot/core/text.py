"""How names and phrases are tidied, compared and shown."""

import unicodedata


def tidy(text: str) -> str:
    """`text` on one line, with single spaces."""
    return " ".join(text.split())


def folded(name: str) -> str:
    """`name` without the differences of case, underscores and Unicode form."""
    return tidy(unicodedata.normalize("NFKC", name).casefold().replace("_", " "))


def printable(text: str) -> str:
    """`text` without the control characters that would act on a terminal. Its lines stay apart."""
    return "".join(" " if letter != "\n" and unicodedata.category(letter) == "Cc" else letter for letter in text)
