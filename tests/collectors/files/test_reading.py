import gzip
import json
from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from collectors.files import BadFile, json_documents, read_files, text, yaml_documents
from collectors.redaction import Redactor
from diagnosis.common.times import format_time, parse_time
from diagnosis.kube.objects import GroupKind
from diagnosis.observations.base import Blind, End, Tick
from diagnosis.observations.cluster import EventSeen, ListStarted, ObjectSeen, Synced, WatchLost
from diagnosis.observations.logs import Audited, Reconciled
from diagnosis.observations.recording import to_lines

NOON = parse_time("2026-03-01T12:00:00Z")
WIDGET = GroupKind("example.com", "Widget")


def at(seconds):
    return format_time(NOON + seconds)[:19] + "Z"


def widget(name="a", namespace="shop", created=0, **content):
    metadata = {"name": name, "namespace": namespace, "creationTimestamp": at(created), **content.pop("metadata", {})}
    return {"apiVersion": "example.com/v1", "kind": "Widget", "metadata": metadata, **content}


def listing(*objects):
    return {"apiVersion": "v1", "kind": "List", "items": list(objects), "metadata": {"resourceVersion": ""}}


def event(seconds, type, obj=None):
    return json.dumps({"time": at(seconds), "type": type} | ({"object": obj} if obj else {})) + "\n"


class Read:
    def __init__(self, paths):
        with read_files(paths, Redactor(b"key")) as files:
            self.all, self.notes, self.cluster_name = list(files), files.notes, files.cluster_name
        self.objects = [each.object for each in self.of(ObjectSeen)]

    def of(self, kind):
        return [each for each in self.all if type(each) is kind]


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def read(*contents):
        paths = [Path(f"file{number}") for number in range(1, len(contents) + 1)]
        for path, content in zip(paths, contents, strict=True):
            content = content if isinstance(content, str | bytes) else json.dumps(content, indent=4)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return Read(paths)

    return read


AWKWARD = widget(
    spec={"at": "12:30:45", "on": "yes", "version": "1.10", "zip": "01234", "size": 1.5, "none": None, "80": True},
    status={"lastSyncTime": at(5), "message": "naïve — 日本\nsecond line", "empty": {}, "list": []},
)
FORMATS = {
    "json": json.dumps(listing(AWKWARD), indent=4, ensure_ascii=False),
    "json on one line": json.dumps(listing(AWKWARD)),
    "json unindented": json.dumps(listing(AWKWARD), indent=0),
    "json array": json.dumps([AWKWARD], indent=2),
    "yaml": yaml.safe_dump(listing(AWKWARD), allow_unicode=True),
    "yaml with bare times": yaml.safe_dump(AWKWARD).replace(f"'{at(0)}'", at(0)).replace("'12:30:45'", "12:30:45"),
    "yaml documents": "# saved\n---\n" + yaml.safe_dump(AWKWARD) + "---\n",
}
SAVINGS = {
    "utf-8": lambda content: content.encode(),
    "bom": lambda content: content.encode("utf-8-sig"),
    "powershell": lambda content: content.replace("\n", "\r\n").encode("utf-16"),
    "big-endian": lambda content: ("\ufeff" + content).encode("utf-16-be"),
    "gzip of utf-16": lambda content: gzip.compress(content.encode("utf-16")),
}


@pytest.mark.parametrize("saving", SAVINGS)
@pytest.mark.parametrize("form", FORMATS)
def test_a_snapshot_reads_the_same_however_it_was_printed_and_saved(read, form, saving):
    assert read(SAVINGS[saving](FORMATS[form])).all == [
        ObjectSeen(NOON + 5, "ADDED", AWKWARD, listed=True),
        Synced(NOON + 5, WIDGET, "shop"),
        End(NOON + 5, clock_unknown=True),
    ]


@pytest.mark.parametrize("saving", SAVINGS)
def test_a_recording_reads_the_same_however_it_was_saved(read, saving):
    recording = event(0, "ADDED", AWKWARD) + "\n" + event(60, "END")
    assert read(SAVINGS[saving](recording)).all[:2] == [Synced(NOON, WIDGET), ObjectSeen(NOON, "ADDED", AWKWARD)]
    assert read(SAVINGS[saving](recording)).all[-1] == End(NOON + 60)


def test_a_recording_that_was_slurped_into_an_array_keeps_its_times(read):
    lines = [event(7, "ADDED", widget()), event(60, "END")]
    assert read([json.loads(line) for line in lines]).all == read("".join(lines)).all


JSON = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**63) | st.floats(-1e30, 1e30) | st.text(),
    lambda values: st.lists(values) | st.dictionaries(st.text().filter(lambda key: key != "<<"), values),
    max_leaves=12,
)


@given(JSON)
def test_any_json_survives_yaml(tmp_path_factory, value):
    path = tmp_path_factory.getbasetemp() / "any.yaml"
    path.write_text(yaml.safe_dump(widget(spec=value)))
    assert Read([path]).objects == [Redactor(b"key").redact(widget(spec=value))]


@pytest.mark.parametrize(
    ("content", "now"),
    [
        ({"status": {"conditions": [{"lastTransitionTime": at(10)}]}}, 10),
        ({"status": {"lastScheduleTime": at(10), "startedAt": at(5)}}, 10),
        ({"metadata": {"managedFields": [{"time": at(10)}]}}, 10),
        ({"metadata": {"deletionTimestamp": at(40), "deletionGracePeriodSeconds": 30}}, 10),
        ({"spec": {"renewTime": at(10)}}, 10),
        ({"status": {"notAfter": at(99), "renewalTime": at(99), "expiredAt": at(99)}}, 0),
        ({"status": {"nextBackup": {"startTime": at(99)}, "scheduledAt": at(99)}}, 0),
        ({"spec": {"startTime": at(99)}, "status": {"lastSize": 1_900_000_000}}, 0),
    ],
)
def test_now_in_a_snapshot_is_its_newest_past_time(read, content, now):
    assert read(listing(widget(**content))).all[-1] == End(NOON + now, clock_unknown=True)


def test_a_snapshot_covers_only_its_namespaces_and_says_which_time_it_used(read):
    result = read(listing(widget(), widget(namespace="bank", created=7)))
    assert [mark.namespace for mark in result.of(Synced)] == ["shop", "bank"]
    assert at(7) in result.notes[0]


def test_an_event_is_read_as_being_about_its_subject_and_not_as_an_object(read):
    subject = {"apiVersion": "example.com/v1", "kind": "Widget", "namespace": "shop", "name": "a"}
    news = {"apiVersion": "v1", "kind": "Event", "metadata": {"name": "a.1"}, "involvedObject": subject}
    news |= {"type": "Warning", "reason": "Failed", "message": "no", "count": 3, "lastTimestamp": at(9)}
    for result in (read(listing(widget(), news)), read(event(0, "ADDED", widget()) + event(9, "ADDED", news))):
        assert result.objects == [widget()]
        assert result.of(EventSeen) == [EventSeen(NOON + 9, (*WIDGET, "shop", "a"), "Warning", "Failed", "no", 3)]


def test_items_need_only_a_name(read):
    items = [{"metadata": {"name": "a"}}, {"metadata": {}}]
    assert read(listing(*items)).objects == items[:1]
    result = read({"apiVersion": "apps/v1", "kind": "DeploymentList", "items": items})
    assert GroupKind.of(result.objects[0]) == ("apps", "Deployment")
    assert "skipped 1 object" in result.notes[0]


def test_snapshots_of_different_objects_are_one_and_of_the_same_are_two(read):
    parts = read(widget("a"), widget("b", created=900))
    assert {each.time for each in parts.all} == {NOON + 900}
    before_and_after = read(widget(status={"lastSeen": at(900)}), widget())
    assert [each.time for each in before_and_after.of(ObjectSeen)] == [NOON, NOON + 900]


@pytest.mark.parametrize("with_events", [False, True])
@pytest.mark.parametrize("dump", [lambda each: json.dumps(each, indent=4), lambda each: yaml.safe_dump(each) + "---"])
def test_a_watch_is_dated_by_its_objects(read, dump, with_events):
    versions = [widget(), widget("b", created=3), widget(status={"lastSeen": at(9)}), widget(spec={}), widget("c")]
    types = ["ADDED", "ADDED", "MODIFIED", "MODIFIED", "ADDED"]
    wrapped = [{"type": type, "object": obj} for type, obj in zip(types, versions, strict=True)]
    result = read("\n".join(map(dump, wrapped if with_events else versions)))
    assert [(each.time - NOON, each.listed) for each in result.of(ObjectSeen)] == [(3, True)] * 2 + [(9, False)] * 3
    assert [each.event for each in result.of(ObjectSeen)] == types
    assert "no arrival times" in result.notes[0]
    assert "--show-managed-fields" in result.notes[1]


def test_a_plain_recording_lists_what_is_older_than_it_and_watches_a_kind_from_its_crd(read):
    crd = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": "x"}}
    crd["spec"] = {"group": "example.com", "names": {"kind": "Gadget"}}
    result = read(event(0, "ADDED", widget(created=-600)) + event(1, "ADDED", crd) + event(2, "ADDED", widget("b")))
    assert [each.listed for each in result.of(ObjectSeen)] == [True, False, False]
    assert type(result.all[0]) is ObjectSeen
    assert [mark.kind.kind for mark in result.of(Synced)] == ["Widget", "CustomResourceDefinition", "Gadget"]


def recorded(cluster, start):
    observations = [ListStarted(start, WIDGET, "shop"), Synced(start, WIDGET, "shop")]
    return b"".join(to_lines(cluster, [*observations, ObjectSeen(start, "ADDED", widget()), End(start + 60)]))


def test_our_own_recording_keeps_its_marks_and_its_cluster(read):
    result = read(recorded("prod", NOON))
    assert result.of(Synced) == [Synced(NOON, WIDGET, "shop")]
    assert result.cluster_name() == "prod"


def test_recordings_of_different_clusters_are_not_mixed_unless_asked(read):
    result = read(recorded("prod", NOON), recorded("test", NOON))
    with pytest.raises(BadFile, match=r"prod \(file1\) and test \(file2\)"):
        result.cluster_name()
    assert result.cluster_name("both") == "both"


def test_the_time_between_two_recordings_is_a_gap(read):
    first, second = recorded("prod", NOON), recorded("prod", NOON + 3600)
    assert [(each.kind, each.time - NOON) for each in read(second, first).of(WatchLost)] == [(WIDGET, 70)]
    assert [(each.since - NOON, each.time - NOON) for each in read(first + second).of(Blind)] == [(60, 3600)]
    assert read(first, recorded("prod", NOON + 30)).of(WatchLost) == []


def test_recordings_logs_and_audit_logs_are_merged_by_time(read):
    log = {"level": "error", "ts": at(1), "msg": "Reconciler error", "controller": "widget", "name": "a", "error": "no"}
    audit = {
        "kind": "Event",
        "apiVersion": "audit.k8s.io/v1",
        "stage": "ResponseComplete",
        "verb": "update",
        "user": {"username": "operator"},
        "objectRef": {"resource": "widgets", "apiGroup": "example.com", "namespace": "shop", "name": "a"},
        "responseStatus": {"code": 200},
        "requestReceivedTimestamp": at(2),
        "stageTimestamp": at(2),
    }
    recording = event(0, "ADDED", widget()) + event(3, "DELETED", widget())
    result = read(json.dumps(audit), recording, b"starting \xff\n" + json.dumps(log).encode())
    assert list(map(type, result.all)) == [Synced, ObjectSeen, Reconciled, Tick, Audited, ObjectSeen, End]


@pytest.mark.parametrize("form", [json.dumps, yaml.safe_dump, lambda secret: event(0, "ADDED", secret)])
def test_secrets_are_redacted_on_reading(read, form):
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "a"}, "data": {"key": "aHVudGVyMg=="}}
    assert read(form(secret)).objects[0]["data"]["key"].startswith("redacted:")


RECORDING = "".join(event(second, "MODIFIED", widget(spec={"n": second})) for second in range(300))


@pytest.mark.parametrize(
    "cut",
    [
        RECORDING[:-20],
        RECORDING.encode("utf-16")[:-41],
        gzip.compress(RECORDING.encode())[:-30],
        "\n".join(json.dumps(json.loads(line), indent=2) for line in RECORDING.splitlines())[:-20],
    ],
    ids=["text", "within a character", "gzip", "indented"],
)
def test_a_recording_that_is_cut_off_is_read_up_to_the_cut(read, cut):
    result = read(cut)
    assert 290 < len(result.objects) < 300
    assert [note.startswith("file1: cut off at line") for note in result.notes] == [True]


def nested(depth):
    return "[" * depth + "]" * depth


OBJECT = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n"
LAUGHS = "a0: &a0 [" + "ha," * 9 + "]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12))
GOOD_LINE = event(0, "ADDED", widget())
BAD_FILES = {
    "file1: it is empty": " \n",
    "file1: it holds no objects": json.dumps(listing()),
    "file1: not a recording, kubectl's YAML or JSON": "some\nwords\n",
    "file1: not text": b"PK\x03\x04\x14\x00\x00\x00\x08\x00",
    "file1: the gzip data is damaged": b"\x1f\x8b" + b"x" * 40,
    "file1:1: the API server answered with a Status (403)": '{"kind": "Status", "apiVersion": "v1", "code": 403}',
    "file1:2: not valid JSON at column 10": GOOD_LINE + '{"time": oops}\n' + GOOD_LINE,
    "file1:2: not valid JSON at column 9: it ends in the middle": GOOD_LINE + '{"time":\n' + GOOD_LINE,
    "file1:2: not valid JSON at column 7": GOOD_LINE + '{"a": }\n',
    "file1:3: not valid JSON at column 3: expecting ','": '{\n  "kind": "List"\n  "items": []\n}\n',
    "file1:2: not valid JSON at column 12: it ends in the middle": '{\n  "kind": [',
    "file1:2: not valid JSON at column 15: a byte that is not UTF-8": b'{\n "kind": "caf\x20\xe9"\n}',
    'file1:2: "time" is missing': GOOD_LINE + GOOD_LINE.replace(at(0), "yesterday"),
    'file1:2: "type" is missing or unknown': GOOD_LINE + event(1, "CHANGED", widget()),
    "file1:2: MODIFIED needs a Kubernetes object": GOOD_LINE + event(1, "MODIFIED"),
    "file1:2: the object needs a kind and a metadata.name": GOOD_LINE + event(1, "ADDED", {"kind": "Widget"}),
    "file1:2: a line of a recording has to be a JSON object": GOOD_LINE + "[]\n",
    "file1:2: not a valid SYNCED line": GOOD_LINE + event(1, "SYNCED"),
    "file1:1: the recording has format 2": recorded("prod", NOON).replace(b'"version":1', b'"version":2'),
    "file1:4: not valid YAML": OBJECT + "\tdata: {}\n",
    "file1:4: a key is given twice": OBJECT + OBJECT,
    "file1:4: an alias refers to nothing": OBJECT + "data: &self [*self]\n",
    "file1:5: this document is, or lists, something other": OBJECT + "---\nwords\n",
    "YAML aliases expand beyond the limit of 4 MiB": OBJECT + LAUGHS,
    "file1:4: nested deeper than the limit of 200": OBJECT + f"data: {nested(100_000)}\n",
    "file1:5: nested deeper than the limit of 200": OBJECT + f"a: &a {nested(150)}\nb: {'[' * 99}*a{']' * 99}\n",
    "file1:2: nested deeper than the limit of 200": GOOD_LINE + GOOD_LINE.replace('"shop"', nested(198)),
    "file1:1: nested deeper than the limit of 200": '{"items":\n' + nested(100_000) + "}",
}


@pytest.mark.parametrize("message", BAD_FILES)
def test_a_bad_file_is_refused_in_one_line_with_the_place_and_the_cause(read, message):
    with pytest.raises(BadFile) as refusal:
        read(BAD_FILES[message])
    assert message in str(refusal.value)
    assert "\n" not in str(refusal.value)


def test_nesting_up_to_the_limit_and_ordinary_aliases_are_read(read):
    assert len(read(GOOD_LINE.replace('"shop"', nested(197))).objects) == 1
    merged = read(OBJECT + "a: &a {x: 1, y: 2}\nb: {<<: *a, y: 3}\n").objects[0]
    assert merged["b"] == {"x": 1, "y": 3}


@pytest.mark.parametrize(
    ("module", "limit", "dump"),
    [
        (text, "MAX_LINE_LENGTH", json.dumps),
        (json_documents, "MAX_DOCUMENT_SIZE", lambda content: json.dumps(content, indent=1)),
        (yaml_documents, "MAX_DOCUMENT_SIZE", lambda content: "apiVersion: v1\nitems: " + json.dumps(content["items"])),
    ],
)
def test_what_is_larger_than_a_limit_is_refused(read, monkeypatch, module, limit, dump):
    monkeypatch.setattr(module, limit, 100_000)
    with pytest.raises(BadFile, match="than the limit of"):
        read(dump(listing(*(widget(str(number), spec="x" * 1000) for number in range(1500)))))


def test_a_file_that_cannot_be_opened_is_named(tmp_path):
    with pytest.raises(BadFile, match="absent: No such file"):
        Read([tmp_path / "absent"])
    with pytest.raises(BadFile, match="Is a directory"):
        Read([tmp_path])


@pytest.mark.parametrize(
    ("harmless", "secret"),
    [
        ('"url": "https://db:1234/x"', '"url": "https://db:1234@x"'),
        ('"url": "https://db:1234\\u0041x"', '"url": "https://db:1234\\u0040x"'),
        ('"password": "hunter1234"', '"password": "hunter1234"'),
    ],
)
def test_a_line_is_redacted_whatever_line_came_before(read, harmless, secret):
    lines = [event(0, "MODIFIED", widget(spec={"a": 0})).replace('"a": 0', each) for each in (harmless, secret)]
    assert "1234" not in str(read("".join(lines)).objects[1]["spec"])
