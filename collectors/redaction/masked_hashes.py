"""Hashes of JSON with every digit masked as 0, since most writes change only times and versions.

No digit makes a value a credential, so what has the masked hash of something clean is clean. A text is trusted to have
no duplicate key, whose first value would never be looked at.
"""

_SAME_DIGITS = bytes.maketrans(b"123456789", b"000000000")


def masked_hash_of_encoded(encoded: bytes) -> int:
    """For JSON that orjson wrote."""
    return hash(encoded.translate(_SAME_DIGITS))


def masked_hash_of_text(text: str) -> int | None:
    """For JSON as any program wrote it. None when it has an escape, whose digits may spell a letter."""
    if "\\" in text and "\\u" in text:
        return None
    return hash(text.encode("utf-8", "surrogatepass").translate(_SAME_DIGITS))
