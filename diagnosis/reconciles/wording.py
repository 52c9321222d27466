"""How the findings of this package speak of objects and errors."""

from collections.abc import Sequence
from functools import lru_cache

from diagnosis.objects import ObjectKey
from diagnosis.prose import clip, counted, mask


def on_objects(members: Sequence[ObjectKey]) -> str:
    """` on Widget shop/a`, ` on 3 Widgets`, or nothing when no source names an object."""
    if len(members) > 1:
        return f" on {counted(len(members), members[0].kind or 'object')}"
    return f" on {str(members[0]).strip()}" if members else ""


@lru_cache(4096)
def masked(message: str, key: ObjectKey) -> str:
    """So that it reads the same for every object, and on every attempt."""
    return clip(mask(_blank(_blank(message[:2000], key.name, "<name>"), key.namespace, "<namespace>")), 300)


def _blank(message: str, name: str, blank: str) -> str:
    """Where it stands alone or begins a child's name. A short one may be any word, unless quoted or in a path."""
    if not name:
        return message
    result, *pieces = message.split(name)
    for piece in pieces:
        before = result[-1:] or " "
        begins = not (before.isalnum() or before in "_.<-") if len(name) > 3 else before in "\"'/="
        result += (blank if begins and not piece[:1].isalnum() else name) + piece
    return result
