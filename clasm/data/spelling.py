"""When two texts are one value, and how text is kept from running in a spreadsheet."""

import re
import unicodedata

NUMBER = re.compile(r"[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf(inity)?)", re.IGNORECASE)
RANGE = re.compile(rf"({NUMBER.pattern})?\.\.({NUMBER.pattern})?", re.IGNORECASE)


def spell(label: object) -> str:
    """One spelling for each value, so that 3 and 3.0 are the same."""
    if isinstance(label, float) and label.is_integer():
        return str(int(label))
    return str(label)


def clean(text: str) -> str:
    return unicodedata.normalize("NFC", text).lstrip("\ufeff").strip()  # joined files keep marks


def cells(texts: list[str]) -> list[str]:
    """What some cells of a CSV file hold."""
    joined = "".join(texts)
    plain = joined.isascii() and "'" not in joined  # the usual case, and far faster
    return list(map(str.strip, texts)) if plain else [unescaped(clean(text)) for text in texts]


def letters(text: str) -> int:
    """How many different letters a text has."""
    return len({letter for letter in text.lower() if letter.isalpha()})


def folded(text: str) -> str:
    """The same for `open`, `Open` and `OPEN`. In `mW`, `a` or `Aa`, case carries meaning."""
    if NUMBER.fullmatch(text):
        return spell(float(text))
    usual = text in (text.upper(), text.title(), text.capitalize())
    return text.lower() if usual and letters(text) > 1 else text


def escaped(text: str) -> str:
    """Text that a spreadsheet will not run as a formula."""
    return f"'{text}" if _would_run(text) else text


def unescaped(text: str) -> str:
    return text[1:] if text.startswith("'") and _would_run(text) else text


def _would_run(text: str) -> bool:
    bare = text.lstrip("'")  # so that a text which looks escaped already reads back the same
    formula = bare.startswith(("=", "+", "-", "@", "\t", "\r"))
    return formula and not (NUMBER.fullmatch(bare) or RANGE.fullmatch(bare))
