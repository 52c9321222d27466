"""Fields within a line of text: `key=value` pairs and JSON objects."""

import re

import orjson

from diagnosis.kube.objects import Json

_QUOTED = r'"((?>[^"\\]++|\\.)*+)'
_PAIR = re.compile(rf'(?<!\S)(?:"([^"=]+)"|([^\s="]+))=(?:{_QUOTED}(?:"|$)|(\{{[^\s]*\}}|\S*))')
_SPACED_PAIR = re.compile(rf'(?<!\S)()([\w./-]+)=(?:{_QUOTED}"(?!\S)|(.*?)(?=\s+[\w./-]+=|$))')
_JSON_MEMBER = re.compile(rf'"([^"]{{1,100}})": ?(?:{_QUOTED}(?:"|$)|(-?\d[\d.e+]*))')
_ESCAPE = re.compile(r'\\(["\\nt])')


def read_pairs(line: str, *, spaced: bool = False) -> Json:
    """With `spaced`, an unquoted value runs up to the next key. The first of a repeated key is the framework's."""
    found = (_SPACED_PAIR if spaced else _PAIR).findall(line)
    values = {quoted_key or key: quoted or bare for quoted_key, key, quoted, bare in found}
    if len(values) < len(found):
        values |= {quoted_key or key: quoted or bare for quoted_key, key, quoted, bare in reversed(found)}
    if "\\" in line:
        return {key: _unescape(value) for key, value in values.items()}
    return values


def read_object(source: str) -> Json:
    """Of an object that was cut or mangled in pasting, the strings and numbers that are left."""
    try:
        fields = orjson.loads(source)
    except orjson.JSONDecodeError:
        return {key: _unescape(quoted or number) for key, quoted, number in reversed(_JSON_MEMBER.findall(source))}
    return fields if type(fields) is dict else {}


def _unescape(value: str) -> str:
    return _ESCAPE.sub(lambda escape: {"n": "\n", "t": "\t"}.get(escape[1], escape[1]), value)
