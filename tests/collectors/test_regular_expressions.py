"""Before Python 3.11.5, `(?:x)*+` keeps what its last, failed try consumed, and `(?>x)*+` does not.

Debian 12 has 3.11.2. See https://github.com/python/cpython/issues/100061.
"""

import ast
import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
POSSESSIVE_GROUP = re.compile(r"(?<!\\)\)(?:[*+?]|\{[\d,]+\})\+")


def strings_in(*packages):
    for path in (path for package in packages for path in (ROOT / package).rglob("*.py")):
        if POSSESSIVE_GROUP.search(source := path.read_text()):
            constants = (node.value for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Constant))
            yield from (each for each in constants if isinstance(each, str))


def possessive_groups(pattern):
    plain, opened = re.sub(r"\\.|\[(?:\\.|[^\]])*\]", "x", pattern), []
    for bracket in re.finditer(r"[()]", plain):
        if bracket[0] == "(":
            opened.append(bracket.start())
        else:
            start = opened.pop()
            if POSSESSIVE_GROUP.match(plain, bracket.start()):
                yield plain[start : bracket.end()]


def test_every_group_that_is_repeated_possessively_is_atomic():
    strings = strings_in("alerts", "collectors", "dashboard", "diagnosis", "history", "loopscope")
    groups = [group for each in filter(POSSESSIVE_GROUP.search, strings) for group in possessive_groups(each)]
    assert groups
    assert [group for group in groups if not group.startswith("(?>")] == []
