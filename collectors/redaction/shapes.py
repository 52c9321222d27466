"""The shape of some JSON is a hash of it with every digit made 0. Most writes change only times and versions.

No digit makes a value a credential, so what has the shape of something clean is clean.
"""

_SAME_DIGITS = bytes.maketrans(b"123456789", b"000000000")


def shape_of_encoded(encoded: bytes) -> int:
    """For JSON that orjson wrote."""
    return hash(encoded.translate(_SAME_DIGITS))


def shape_of_text(text: str) -> int | None:
    """For JSON as any program wrote it. None when it has an escape, whose digits may spell a letter."""
    if "\\" in text and "\\u" in text:
        return None
    return hash(text.encode("utf-8", "surrogatepass").translate(_SAME_DIGITS))
