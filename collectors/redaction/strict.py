"""Strict redaction: hashes every string that is not known to be structure. It runs after standard redaction."""

import re
from functools import lru_cache
from typing import Any

import orjson

from collectors.redaction.hashing import Hasher
from collectors.redaction.managed_fields import redact_managed_fields
from diagnosis.kube.redacted import HASH

_TIME = r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:\.\d{1,9})?(?:Z|\ ?[+-]\d\d:?\d\d)?"
_UNIT = r"(?:[num]?s|[mhdk%]|[KMGT]i?B?)"
_SCALAR = re.compile(rf"(?:{_TIME}|-?\d{{1,13}}(?:\.\d{{1,9}})?{_UNIT}?|(?:\d{{1,4}}[hms])+|(?i:true|false|unknown))?")

# A field is structure when its name is one of these and its value has the shape that goes with it.
_NAME_FIELD = re.compile(
    r"""(?:(?<![a-zA-Z])(?:names?|namespaces?)|(?<![uU]ser)(?<![hH]ost)(?<!dns)(?<!common)(?:Names?|Namespaces?|Ref)
        |^(?:uid|group|apiGroups?|resources?|verbs|dependsOn|runAfter|dependencies|subresource|apiVersion|finalizers)
        |(?:kubernetes\.io|helm\.sh)/(?:instance|component|part-of|chart)|^(?:app|control-plane))$""",
    re.VERBOSE,
)
_NAME = re.compile(r"[a-z0-9*][a-zA-Z0-9./:_-]{0,252}")
_ENUM_FIELD = re.compile(
    r"^(?:kind|type|status|reason|phase|state|health|result|operation|operator|protocol|effect|fieldsType)$"
    r"|(?:Kind|Type|Status|Reason|Phase|State|Policy|Mode|/managed-by)$"
)
_ENUM = re.compile(r"(?:[a-z0-9.-]+/)?(?>[A-Za-z]{1,80}\d{0,3}[-_.:,]?){1,6}+")
_VERSION_FIELD = re.compile(r"^image$|/version$")
_VERSION = re.compile(r"[\w./:@+-]{1,300}")

# In text, what the diagnosis needs to tell a timestamp, a count, progress, a failure or a new order from a new value.
_WORDS = """of failed error not found forbidden invalid denied refused timeout unauthorized ready waiting"""
_KEPT = re.compile(
    rf"""(\s*(?:{HASH.pattern}|{_TIME}|[\n,;]|(?<!\S)(?=--?[a-z])|:\ |:$
        |(?<![^\s(=])(?:\d{{1,10}}(?:\.\d{{1,3}})?{_UNIT}?(?:/\d{{1,10}})?|(?i:{"|".join(_WORDS.split())}))
            (?=[\s,;]|[.:)](?:\s|$)|$))\s*)""",
    re.VERBOSE,
)


class StrictRedactor:
    def __init__(self, hasher: Hasher) -> None:
        self._hash = hasher

    def redact(self, value: Any, field: str = "") -> Any:
        """Mappings and lists are redacted in place. Their keys are field names, and stay."""
        if isinstance(value, str):
            return value if _is_structure(field, value) else self.redact_text(value)
        if isinstance(value, dict):
            for key, below in value.items():
                if key == "managedFields" and field == "metadata" and isinstance(below, list):
                    redact_managed_fields(below, self.redact)
                else:
                    value[key] = self.redact(below, key)
        elif isinstance(value, list):
            value[:] = [self.redact(entry, field) for entry in value]
        return value

    def redact_text(self, text: str) -> str:
        if text.startswith(("{", "[")):
            try:
                return orjson.dumps(self.redact(orjson.loads(text))).decode()
            except (orjson.JSONDecodeError, orjson.JSONEncodeError, RecursionError):
                pass
        parts = _KEPT.split(text)
        parts[::2] = [part and self._hash(part) for part in parts[::2]]
        return "".join(parts)


def _is_structure(field: str, value: str) -> bool:
    shape = _shape_of(field)
    return bool((shape and shape.fullmatch(value)) or _SCALAR.fullmatch(value))


@lru_cache(8192)
def _shape_of(field: str) -> re.Pattern[str] | None:
    if field == "name":  # also of variables and workflow nodes
        return re.compile(r"[\w./:()\[\]-]{1,253}")
    shapes = (_NAME_FIELD, _NAME), (_ENUM_FIELD, _ENUM), (_VERSION_FIELD, _VERSION)
    return next((shape for name, shape in shapes if name.search(field)), None)
