"""Tells each file's format, and reads all of them as one stream."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import orjson

from collectors.files.json_documents import Document, first_whole_line, read_json
from collectors.files.kubectl import Listing, is_kubectl_document, join_snapshots, read_kubectl
from collectors.files.logs import LogFile, is_audit_record, read_audit
from collectors.files.merging import merge
from collectors.files.pasted import unwrap
from collectors.files.recordings import is_recording_line, read_recording
from collectors.files.text import BadFile, TextFile
from collectors.files.unsupported import describe_unsupported
from collectors.logs.audit_exports import decode_line
from collectors.redaction import Redactor
from diagnosis.observations.base import End, Observation
from diagnosis.observations.recording import Header

if TYPE_CHECKING:
    from collectors.logs.config import LogsConfig

_JSON_START = re.compile(r'\s*(?:\{\s*["}]|\[\s*[\[{\]]|\{\s*\Z)')
_YAML_START = re.compile(r"""(?>[ \t]*(?:#.*|---.*|%YAML.*)?\n)*+[ \t]*(?:- +)?\{?["']?[A-Za-z][\w.-]*["']?:\s""")
_YAML_OBJECT = re.compile(r"""(?:^[ \t]*(?:- +)?|[{,] *)["']?(?:apiVersion|metadata)["']?:\s""", re.MULTILINE)
_LOG_RECORD_START = re.compile(r'\s*\{"(?:level|ts|time|timestamp|@timestamp|severity|msg|log)":(?!.*"object":)')
_LOG_KEYS = frozenset({"msg", "message", "log", "textPayload", "jsonPayload", "fields", "line"})


class Files:
    """Iterating yields the redacted observations of all files, once, in order of time and ending with `End`."""

    def __init__(self, files: list[TextFile], logs: LogsConfig | None, redactor: Redactor, now: float | None) -> None:
        self._files, self._config, self._redactor, self._now = files, logs, redactor, now
        self._streams: list[Iterator[Observation]] = []
        self._listings: list[Iterable[Listing]] = []  # kubectl's output, which is read when iteration starts
        self._logs: list[LogFile] = []
        self.cluster_names: dict[str, str] = {}  # that recordings carry, and the first file to do so
        self.size = sum(file.size for file in files)
        for file in files:
            self._add_file(file)

    @property
    def position(self) -> int:
        return sum(file.position for file in self._files)

    @property
    def notes(self) -> list[str]:
        """Complete once everything has been read."""
        return [note for file in self._files for note in file.notes]

    def cluster_name(self, given: str | None = None) -> str:
        if len(self.cluster_names) > 1 and not given:
            sources = " and ".join(f"{name} ({file})" for name, file in self.cluster_names.items())
            raise BadFile(f"the recordings are of different clusters, {sources}; pass them apart or --cluster-name")
        return given or next(iter(self.cluster_names), "files")

    def __iter__(self) -> Iterator[Observation]:
        listings = join_snapshots(list(chain.from_iterable(self._listings)))
        snapshots = [listing for listing in listings if not listing.writes]
        if self._now is not None and len(snapshots) != 1:
            found = "they are a before and an after" if snapshots else "none of these files is one"
            raise BadFile(f"--now gives the time of a snapshot from `kubectl get`, but {found}")
        clock_unknown = any(snapshot.taken_at is None for snapshot in snapshots)
        dated = [listing.observations() for listing in listings if not listing.is_timeless]
        now = 0.0
        for observation in merge([*dated, *self._streams]):
            if observation.time > now:
                now = observation.time
            yield observation
        for listing in listings:
            if listing.is_timeless:  # a manifest, say: it comes last, so that it has no age
                now = listing.taken_at = now or listing.time
                yield from listing.observations()
        now = now or max((file.written_at for file in self._files), default=0.0)
        for log in self._logs:
            yield from log.status(now)
        yield End(now, clock_unknown)

    def _add_file(self, file: TextFile) -> None:
        if not file.head.strip():
            raise file.error(None, "it is cut off before its first object" if file.cut_off else "it is empty")
        if "\0" in file.head[:1024].strip("\0"):
            raise file.error(None, "not text; of compressed files only gzip is read, and no archives")
        parts = unwrap(file)
        if len(parts) > 1:
            self._add_parts(file, parts)
        elif not parts:
            raise file.error(None, "it holds a command and no output")
        elif not self._add_documents(part := parts[0][0]):
            self._add_log(part, part.lines(), is_all=True)

    def _add_parts(self, file: TextFile, parts: list[tuple[TextFile, bool]]) -> None:
        """A bug report mixes objects, logs and prose. One part that cannot be read does not spoil the others."""
        log_lines: list[str] = []
        refusals: list[BadFile] = []
        has_documents = has_log = False
        for part, is_output in parts:
            lines = list(part.lines())
            try:
                if self._add_documents(part.part(lines, part.first_line), eagerly=True):
                    has_documents = True
                elif LogFile(part, self._config, self._redactor).has_log_lines(lines):
                    has_log = True
                    log_lines += lines
                elif description := describe_unsupported(part.head):
                    raise part.error(1, description)
                elif is_output:
                    log_lines += lines
            except BadFile as refusal:
                refusals.append(refusal)
        if refusals and not (has_documents or has_log):
            raise refusals[0]
        file.notes += [f"skipped {refusal}" for refusal in refusals]
        if log_lines or not has_documents:
            self._add_log(file, log_lines, is_all=not has_documents)

    def _add_log(self, file: TextFile, lines: Iterable[str], *, is_all: bool) -> None:
        """`is_all` when the file holds nothing else, so that it is refused if no line can be read."""
        log = LogFile(file, self._config, self._redactor)

        def read() -> Iterator[Observation]:
            yield from log.read(lines)
            if is_all and log.is_unreadable:
                raise file.error(None, describe_unsupported(file.head) or log.refusal())

        self._logs.append(log)
        self._streams.append(file.in_batches(read()))

    def _add_documents(self, file: TextFile, *, eagerly: bool = False) -> bool:
        """False for what can only be an operator's log."""
        documents = _documents(file)
        if documents is None:
            if not is_audit_record(decode_line(file.head.lstrip().partition("\n")[0])):
                return False
            self._streams.append(read_audit(file, map(decode_line, file.lines()), self._redactor))
            return True
        first = next(documents, None)
        if first is None:
            raise file.error(None, "it is cut off before its first object" if file.cut_off else "it is empty")
        documents, sample = chain([first], documents), first.content
        if is_audit_record(sample):
            self._streams.append(read_audit(file, (each.content for each in documents), self._redactor))
            return True
        if isinstance(sample, list) and sample:  # as `jq --slurp` or `jq .items` leaves them
            sample, documents = sample[0], _entries(documents)
        if is_recording_line(sample):
            self._add_recording(file, file.in_batches(read_recording(file, documents, self._redactor)))
        elif _is_log_record(sample):  # a JSON log that was pretty-printed
            self._add_log(file, (orjson.dumps(each.content).decode() for each in documents), is_all=True)
        else:
            listing = (read_kubectl(file, each, self._redactor, self._now) for each in [documents])
            self._listings.append(list(listing) if eagerly else listing)
        return True

    def _add_recording(self, file: TextFile, recording: Iterator[Observation]) -> None:
        first = next(recording, None)
        if type(first) is Header:
            self.cluster_names.setdefault(first.cluster, file.name)
        self._streams.append(chain([first] if first else [], recording))


@contextmanager
def read_files(
    paths: Iterable[Path], redactor: Redactor, logs: LogsConfig | None = None, now: float | None = None
) -> Iterator[Files]:
    """`-` is standard input, and `now` the time of a snapshot. Opening and iterating both raise `BadFile`."""
    with ExitStack() as stack:
        opened = [stack.enter_context(closing(TextFile(path))) for path in dict.fromkeys(paths)]
        yield Files(opened, logs, redactor, now)


def _entries(documents: Iterable[Document]) -> Iterator[Document]:
    for each in documents:
        for entry in each.content if isinstance(each.content, list) else [each.content]:
            yield Document(each.line, entry)


def _is_log_record(content: Any) -> bool:
    return isinstance(content, dict) and not _LOG_KEYS.isdisjoint(content) and not is_kubectl_document(content)


def _documents(file: TextFile) -> Iterator[Document] | None:
    """None unless the file is JSON or YAML, and no log with a record to each line."""
    if (content := first_whole_line(file.head)) is not None:
        is_known = is_recording_line(content) or is_audit_record(content) or is_kubectl_document(content)
        return read_json(file) if is_known or (isinstance(content, list) and _JSON_START.match(file.head)) else None
    if _JSON_START.match(file.head):
        return None if _LOG_RECORD_START.match(file.head) else read_json(file)
    if _YAML_START.match(file.head) and _YAML_OBJECT.search(file.head):
        from collectors.files.yaml_documents import read_yaml  # slow to import

        return read_yaml(file)
    return None
