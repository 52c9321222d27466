"""Finds values that follow a credential's name in text: `password=X`, `--token X`, `<password>X</password>`."""

import re
from collections.abc import Iterator

from collectors.redaction.names import Sensitivity, is_password, sensitivity
from collectors.redaction.values import is_credential, is_name, is_placeholder

Span = tuple[int, int]

_NAME_AND_SIGN = re.compile(
    r"""(?<![\w.-])(?P<name>[\w.-]++)
        (?: \\*+["']?\]?[ \t]*+(?P<sign>=>|:=|:(?!//)|=(?!=))[ \t]*+
          | (?P<element>>)\s*+(?:<!\[CDATA\[)?
          | (?P<argument>\\?["']?,\ ?)(?=\\?["']|<<")
          | "?\ *(?P<block>\{)(?=\s*\n)
          | [ \t]++ )""",
    re.VERBOSE,
)
_NAME_THEN_VALUE = re.compile(
    r"""\b(?:name|key)\W{1,6}(?P<name>[\w.-]++)(?:</\w+>)?(?:\\n|\W){1,60}?(?:value|default)\\?["']?[ ]?[:=>][ \t]*+""",
    re.IGNORECASE,
)
_SCHEME = re.compile(r"(?:bearer|basic|token|api-?key|splunk|ssws|geniekey|negotiate|ntlm|bot|key) +", re.IGNORECASE)
_QUOTED = re.compile(
    r"""(?:[bru]|\[ ?|<<|\w+ value: )?(?:(\\+")(.*?)\1|"{3}((?s:.*?))"{3}|"((?>[^"\\\n]|\\.)*+)"|'([^'\n]*+)')"""
)
_BLOCK_HEADER = re.compile(r"[|>][-+\d]{0,2}[ \t]*\r?\n(?=([ \t]+))")
_ELEMENT_TEXT = re.compile(r"[^<\n]*?(?=(?:\]\]>)?\s*</)")
# `;`, `,` and `&` end a value only where the next setting begins, or nothing follows.
_WORD = re.compile(r"""(?>\{\{.*?\}\}|[^\s"'\\;,&]|\\(?![nrt"'])|[;,&]++(?![\w.-]+(?: \w+)?[=:]|[\s"']|\Z))*+""")
_REST_OF_LINE = re.compile(r"(?>[^\s;,]|[;,](?! ?[\w.-]+ ?[=:]|\s*(?:\n|\Z))|[ \t]++(?![#\s]|\Z|[\w.-]+=))*+")
_LINE_START = re.compile(r"[ \t]*(?:[-#;] *|export |ENV |set )?")
_LINE_END = re.compile(r"""["']?;?[ \t\r]*(?:#.*)?(?:\n|\Z)""")
_FIRST_ARGUMENT = re.compile(r"""(?:\( ?["']|\{)$""")
_BLOCK_END = re.compile(r"\n[ \t]*+\}|\{[ \t]*+\n|\Z")
_BLOCK_SETTING = re.compile(r'(?m)^[ \t]*+([\w-]+)[ \t]*=[ \t]*"([^"\n]+)"')
_NEXT_SETTING = re.compile(r"[A-Za-z_]+[:=][^=]")
_OBJECT_NAME = re.compile(r"[a-z0-9-]+/[a-z0-9.-]+:?")
_COUNT = re.compile(r"\d{1,4}k?")
_PLAIN_WORD = re.compile(r"[A-Z]?[a-z]{1,13}[.:]?")
_ERROR_WORDS = frozenset(
    """a access an authentication bad can cannot client connection context could couldn dial does empty eof error
    etcdserver expected expired failed failure field file forbidden found get has http illegal incorrect internal
    invalid is key malformed mismatch missing must no not oauth2 object open operation permission post put read request
    required resource rpc secret secrets server should status the this timed timeout tls token too unable unauthorized
    unexpected unknown unsupported value was wrong x509""".split()  # noqa: SIM905
)


def assigned_credentials(text: str) -> Iterator[Span]:
    for pattern in (_NAME_AND_SIGN, _NAME_THEN_VALUE):
        end = 0
        for match in pattern.finditer(text):
            is_named = match.start() >= end and sensitivity(match["name"]) >= Sensitivity.POSSIBLE
            for span in _values(text, match) if is_named else ():
                end = span[1]
                yield span


def _values(text: str, match: re.Match[str]) -> list[Span]:
    name, start, parts = match["name"], match.end(), match.groupdict()
    level = sensitivity(name)
    if parts.get("element") or (match.re is _NAME_THEN_VALUE and match[0].endswith(">")):
        found = _ELEMENT_TEXT.match(text, start)
        is_opening = match.re is _NAME_THEN_VALUE or text[match.start() - 1] != "/"
        return [found.span()] if found and is_opening and is_credential(found[0], level) else []
    if parts.get("block"):
        return _block_settings(text, start) if level == Sensitivity.CREDENTIAL else []
    if block := _BLOCK_HEADER.match(text, start):
        return _block_lines(text, block) if level == Sensitivity.CREDENTIAL else []
    before = text[max(0, match.start() - 80) : match.start()].rpartition("\n")[2]
    begins_line = _LINE_START.fullmatch(before) is not None
    sign = parts.get("sign", "=")
    is_setting = begins_line and bool(sign) and (sign == ":" or match[0].endswith(" "))
    (start, end), is_quoted = _value_span(text, start, to_end_of_line=is_setting and level == Sensitivity.CREDENTIAL)
    value = text[start:end]
    if not is_credential(value, level) or (not is_quoted and value[0] in "{[" and value[-1] not in "}]"):
        return []
    if level == Sensitivity.CREDENTIAL and name.lower().endswith("secret") and _OBJECT_NAME.fullmatch(value):
        return []
    if name == "secrets" and _COUNT.fullmatch(value):  # of a quota
        return []
    if value[0] == "*" and f"&{value[1:]} " in text:  # a YAML alias
        return []
    if sign:
        is_wrapped_error = sign == ":" and not is_quoted and _is_prose(name, value, text[end : end + 1], begins_line)
        return [] if is_wrapped_error else [(start, end)]
    if name.startswith("-"):
        return [] if value.startswith("-") else [(start, end)]
    if parts["argument"]:  # `setProperty("password", "X")`, but not a list of key names
        return [(start, end)] if _FIRST_ARGUMENT.search(before) else []
    is_nested = before.startswith((" ", "\t")) and "#" not in before and is_password(name)  # ` user a password X`
    is_directive = (begins_line or is_nested) and _LINE_END.match(text, end) is not None
    return [(start, end)] if _follows_as_value(name, value, is_quoted, is_directive) else []


def _value_span(text: str, start: int, *, to_end_of_line: bool) -> tuple[Span, bool]:
    """Where the value is, without quotes or a scheme such as `Bearer`, and whether it was quoted."""
    if quoted := _QUOTED.match(text, start):
        start, end = quoted.span(quoted.lastindex or 0)
        scheme = _SCHEME.match(text, start, end)
        return (scheme.end() if scheme else start, end), True
    if text[start : start + 1] in ("'", '"'):  # the text was cut short
        start += 1
    if scheme := _SCHEME.match(text, start):
        start = scheme.end()
    word = (_REST_OF_LINE if to_end_of_line else _WORD).match(text, start)
    value = word[0] if word else ""
    if not is_placeholder(value) and not any(opening in value for opening in "([{"):
        value = value.rstrip(")]}")
    return (start, start + len(value)), False


def _block_settings(text: str, start: int) -> list[Span]:
    """HCL's `tokens { agent = "X" }` and `variable "password" { default = "X" }`."""
    end = _BLOCK_END.search(text, start)
    settings = _BLOCK_SETTING.finditer(text, start, end.start() if end else start)
    return [each.span(2) for each in settings if sensitivity(each[1]) and not is_placeholder(each[2])]


def _block_lines(text: str, header: re.Match[str]) -> list[Span]:
    line = re.compile(rf"{header[1]}[ \t]*([^\r\n]*)\r?\n?|\r?\n")
    spans, position = [], header.end()
    while found := line.match(text, position):
        position = found.end()
        if found[1]:
            spans.append(found.span(1))
    return spans


def _is_prose(name: str, value: str, after: str, begins_line: bool) -> bool:
    """Go wraps errors as `cannot get secret: not found`, where the word after the colon is no value."""
    if value.split()[0].lower().rstrip(".:") in _ERROR_WORDS:
        return not begins_line or " " in value
    return not begins_line and not is_password(name) and after == " " and _PLAIN_WORD.fullmatch(value) is not None


def _follows_as_value(name: str, value: str, is_quoted: bool, is_directive: bool) -> bool:
    """With only a space between them: `requirepass X` and `with token X`, but not `secret "db" not found`."""
    if sensitivity(name) != Sensitivity.CREDENTIAL or value.lower().rstrip(".:") in _ERROR_WORDS:
        return False
    if _NEXT_SETTING.match(value):
        return False
    if name.lower() in ("secret", "secrets", "credentials"):
        return len(value) >= 16 and value != value.lower() and not is_name(value)
    is_word = name.lower() in ("password", "token", "pass", "authorization", "credential", "bearer")
    if is_directive and not (is_word and name[0].isupper() and _PLAIN_WORD.fullmatch(value)):
        return True
    return (is_quoted and is_password(name)) or (len(value) >= 8 and not is_name(value.rstrip(".:)")))
