import gzip
import json
from contextlib import closing

import pytest

from collectors.files import BadFile, json_documents, read_ahead, yaml_documents
from collectors.files.text import TextFile

LIMIT = 400_000


def listing(count):
    return {"items": [{"name": f"é{number}", "text": "}{ ][ " * 160} for number in range(count)]}


def as_yaml(content):
    return "---\nitems:\n" + "".join(f"- {json.dumps(item, ensure_ascii=False)}\n" for item in content["items"])


FORMS = {
    "indented": lambda content: json.dumps(content, indent=4, ensure_ascii=False) + "\n",
    "joined on one line": lambda content: json.dumps(content, indent=4),
    "saved on Windows": lambda content: "\ufeff" + json.dumps(content, indent=4).replace("\n", "\r\n") + " \r\n\r\n",
    "an item to a line": lambda content: '{"items": [\n' + ",\n".join(map(json.dumps, content["items"])) + "]}\n",
    "yaml": as_yaml,
}


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    monkeypatch.setattr(read_ahead, "_BLOCK", 100)
    for module in (json_documents, yaml_documents):
        monkeypatch.setattr(module, "LARGE_DOCUMENT", 100_000)
        monkeypatch.setattr(module, "MAX_DOCUMENT_SIZE", LIMIT)


@pytest.fixture
def opened(tmp_path):
    def opened(content):
        (tmp_path / "file").write_bytes(content if isinstance(content, bytes) else content.encode())
        return closing(TextFile(tmp_path / "file"))

    return opened


def documents(file, form):
    return list((yaml_documents.read_yaml if form == "yaml" else json_documents.read_json)(file))


@pytest.mark.parametrize("form", FORMS)
def test_a_list_past_the_limit_is_refused_before_most_of_it_is_parsed(opened, form):
    small = FORMS[form](listing(2))
    with opened(small + FORMS[form](listing(2000))) as file:
        lines, parsed = file.lines(), []
        file.lines = lambda: (parsed.append(line) or line for line in lines)
        with pytest.raises(BadFile, match="larger than the limit") as refusal:
            documents(file, form)
    assert f"file:{small.count(chr(10)) + 1 + (form == 'yaml')}: " in str(refusal.value)
    assert sum(map(len, parsed)) < LIMIT * 0.6


@pytest.mark.parametrize("form", FORMS)
def test_the_limit_is_for_each_document_and_not_for_the_file(opened, form):
    contents = [listing(count) for count in (350, 1, 350, 350, 120)]
    with opened("".join(map(FORMS[form], contents))) as file:
        assert [each.content for each in documents(file, form)] == contents


def test_a_cut_that_is_met_while_measuring_is_reported_at_its_line(opened):
    first, second = FORMS["indented"](listing(1)), FORMS["indented"](listing(350))
    with opened(gzip.compress((first + second).encode(), compresslevel=0)[:-20_000]) as file:
        assert [each.content for each in documents(file, "indented")] == [listing(1)]
        (note,) = file.notes
    assert 1200 < int(note.partition("cut off at line ")[2].partition(";")[0]) < second.count("\n")
