"""Reads stack traces: the error in Java's and Python's, and the operator's own frame in Go's."""

import re
from collections.abc import Iterable, Sequence
from itertools import pairwise

_EXCEPTION = re.compile(r"(?<![\w.$])(?>[a-z_]\w*+\.)++([A-Z][\w$]*+)(?:: (.*)|\s*$)")
_FAILED_NODE = re.compile(r" - (\S.{0,300}?) -> (.*)")
# Frames, and the source excerpt that Quarkus puts before a trace.
_NO_MESSAGE = re.compile(r"\s+(?:at |\.\.\. \d|Suppressed: )|\s*(?:→\s*)?\d+(?:\s|$)|\s*Exception in \S+:\d+")
_WRAPPERS = ("OperatorException", "ExecutionException", "CompletionException", "InvocationTargetException")
WORKFLOW_EXCEPTION = "Exception(s) during workflow execution"
# fabric8 repeats the server's message, and then dumps the whole Status.
_STATUS_DUMP = re.compile(r"\.? Received status: Status\(.*?\bcode=(\d+)(?:.*\breason=(\w+))?.*")
_PYTHON_EXCEPTION = re.compile(r"[A-Za-z_][\w.]*(?:: |$)")
_GO_FILE = re.compile(r"\s*(\S+\.go:\d+)(?: \+0x\w+.*)?$")
_GO_FUNCTION = re.compile(r"\s*([\w./%-]+\.[\w.()*\[\]-]+?)(?:\([^()*]*\))?$")
_GO_LIBRARY = re.compile(
    r"(?!main\.)[\w/]+\.[^/]*$|(?:.*/vendor/)?(?:k8s\.io/(?:apimachinery|client-go|klog)"
    r"|sigs\.k8s\.io/controller-runtime|go\.uber\.org|github\.com/go-logr|golang\.org)/"
)
_GO_DEPENDENCY = re.compile(r"@v\d|(?:^|/)vendor/")


def read_java_trace(lines: Iterable[str]) -> tuple[str, dict[str, str]]:
    """The error with its root cause, and the error of each workflow node that failed."""
    error = wrapper = root = ""
    aggregated, nodes = False, {}
    for line in lines:
        if _NO_MESSAGE.match(line):
            continue
        if aggregated and (node := _FAILED_NODE.match(line)):
            exception = _EXCEPTION.match(node[2])
            nodes[node[1]] = _describe(exception) if exception else node[2]
        elif WORKFLOW_EXCEPTION in line:
            aggregated = True
        elif not error and (exception := _EXCEPTION.search(line[:4000])):
            if exception[1] in _WRAPPERS:
                wrapper = wrapper or _describe(exception)
            else:
                error = _describe(exception)
        elif line.startswith("Caused by: ") and (exception := _EXCEPTION.search(line[:4000])):
            root = _describe(exception)
    if root and root.rpartition(": ")[2][:60] not in error:
        error = f"{error.rstrip('.')}: {root}"
    return "; ".join(sorted(set(nodes.values()))) or error or wrapper, nodes


def read_python_trace(lines: Sequence[str]) -> str:
    """The exception, which is the last line of a traceback."""
    return next((line for line in reversed(lines) if _PYTHON_EXCEPTION.match(line)), "")


def own_go_frame(lines: Sequence[str]) -> str:
    """The innermost frame that is not the runtime's or a dependency's, as `package.function (file.go:12)`."""
    frames: list[tuple[str, str]] = []
    for first, second in pairwise(line[:1000] for line in lines):
        if first.lstrip().startswith("panic("):  # the frames before it are those of the handler that logged it
            frames.clear()
        elif (file := _GO_FILE.match(second)) and (function := _GO_FUNCTION.match(first)):
            frames.append((function[1], file[1]))
        elif file and _GO_FILE.match(first) and "/src/runtime/" not in file[1]:  # old client-go prints only the files
            frames.append(("", file[1]))
    frames = [frame for frame in frames if not _GO_LIBRARY.match(frame[0])]
    own = next((frame for frame in frames if not _GO_DEPENDENCY.search(frame[1])), frames[0] if frames else None)
    if own is None:
        return ""
    place = "/".join(own[1].split("/")[-2:])
    return f"{own[0].rpartition('/')[2]} ({place})" if own[0] else place


def _describe(exception: re.Match[str]) -> str:
    message = (exception[2] or "")[:4000]
    message = _STATUS_DUMP.sub(lambda status: f" ({' '.join(filter(None, status.groups()))})", message)
    return f"{exception[1]}: {message.strip()}" if message.strip() else exception[1]
