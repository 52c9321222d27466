"""Finds the error in a Java stack trace, and each failed node in a workflow's aggregated one."""

import re
from collections.abc import Iterable

_EXCEPTION = re.compile(r"(?<![\w.$])(?:[a-z_]\w*+\.)++([A-Z][\w$]*+)(?:: (.*)|\s*$)")
_FAILED_NODE = re.compile(r" - (\S.{0,300}?) -> (.*)")
# Frames, and the source excerpt that Quarkus puts before a trace.
_NO_MESSAGE = re.compile(r"\s+(?:at |\.\.\. \d|Suppressed: )|\s*(?:→\s*)?\d+(?:\s|$)|\s*Exception in \S+:\d+")
_WRAPPERS = ("OperatorException", "ExecutionException", "CompletionException", "InvocationTargetException")
_AGGREGATED = "Exception(s) during workflow execution"
# fabric8 repeats the server's message, and then dumps the whole Status.
_STATUS_DUMP = re.compile(r"\.? Received status: Status\(.*?\bcode=(\d+)(?:.*\breason=(\w+))?.*")


def read_trace(lines: Iterable[str]) -> tuple[str, dict[str, str]]:
    """The error, and the error of each workflow node that failed."""
    error = wrapper = ""
    aggregated, nodes = False, {}
    for line in lines:
        if _NO_MESSAGE.match(line):
            continue
        if aggregated and (node := _FAILED_NODE.match(line)):
            exception = _EXCEPTION.match(node[2])
            nodes[node[1]] = _describe(exception) if exception else node[2]
        elif _AGGREGATED in line:
            aggregated = True
        elif not error and (exception := _EXCEPTION.search(line[:4000])):
            if exception[1] in _WRAPPERS:
                wrapper = wrapper or _describe(exception)
            else:
                error = _describe(exception)
    return "; ".join(sorted(set(nodes.values()))) or error or wrapper, nodes


def _describe(exception: re.Match[str]) -> str:
    message = (exception[2] or "")[:4000]
    message = _STATUS_DUMP.sub(lambda status: f" ({' '.join(filter(None, status.groups()))})", message)
    return f"{exception[1]}: {message.strip()}" if message.strip() else exception[1]
