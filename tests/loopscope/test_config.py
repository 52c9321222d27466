import pytest

from loopscope.config import load_config
from loopscope.errors import UsageError


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("logs:\n  file: x\n", ":2: logs.file: unknown key"),
        ("ignore:\n  - rule: not-ready\n", ":2: ignore[0].reason: required"),
        ("rules:\n  not-ready:\n    after: soon\n", ":3: rules.not-ready.after: 'soon' is not a duration"),
        ("rules:\n  not-ready: {}\n  notready: {}\n", ":3: rules.notready: there is no rule"),
        ("rules:\n  not-ready: {}\n  status-flap: {aftr: 1}\n", ":3: rules.status-flap"),
        ("health:\n  - {kind: A, healthy: 'a b('}\n", ":2: health[0].healthy: not valid CEL"),
        ("externalUrl: a\nexternalUrl: b\n", ":2: externalUrl is given twice"),
        ("\nexternalUrl: ${LOOPSCOPE_UNSET}\n", ":2: the environment variable LOOPSCOPE_UNSET is not set"),
        ("a: [\n", ":2: not valid YAML"),
        ("- a\n", ":1: the file: should be a mapping"),
    ],
)
def test_a_mistake_names_the_line_and_the_key(tmp_path, text, error):
    path = tmp_path / "loopscope.yaml"
    path.write_text(text)
    with pytest.raises(UsageError) as raised:
        load_config(path)
    assert str(raised.value).startswith(f"{path}{error}")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_variables_are_filled_in_however_the_file_was_saved(tmp_path, monkeypatch, encoding):
    monkeypatch.setenv("SITE", "scope.example.com")
    path = tmp_path / "loopscope.yaml"
    path.write_bytes("externalUrl: https://${SITE}\r\nlogs:\r\n".encode(encoding))
    assert load_config(path).external_url == "https://scope.example.com"
