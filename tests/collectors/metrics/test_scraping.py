import base64
import json
import time

import pytest

from tests.collectors.metrics.serving import Endpoint, collecting, exposition, self_signed
from tests.support.programs import free_port


def jwt(subject, nonce):
    return (
        "e30." + base64.urlsafe_b64encode(json.dumps({"sub": subject, "n": nonce}).encode()).decode().strip("=") + ".x"
    )


@pytest.fixture
def kubeconfig(tmp_path):
    """Of a cluster that is never asked anything."""
    config = {
        "clusters": [{"name": "c", "cluster": {"server": f"https://127.0.0.1:{free_port()}"}}],
        "users": [{"name": "u", "user": {"token": jwt("loopscope", 1)}}],
        "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
        "current-context": "c",
    }
    (tmp_path / "kubeconfig").write_text(json.dumps(config))
    return tmp_path / "kubeconfig"


def test_the_count_is_the_operators_own_across_a_restart(kubeconfig):
    port = free_port()
    url = f"http://127.0.0.1:{port}/metrics"
    with collecting(kubeconfig, targets=[{"url": url}]) as seen:
        for own_count, total in ((40, 40), (75, 115)):
            assert "refused" in seen.status(url, "failing").detail or total > 40
            with Endpoint(exposition(own_count, time.time() + total), port=port) as operator:
                seen.reaches(total)
                assert seen.status(url, "ok").detail == "1 controller (controller-runtime)"
    assert {authorization for _, authorization in operator.requests} == {None}


def drip(request):
    request.reply("", Content_Length=1000)
    for _ in range(1000):
        request.wfile.write(b"#")
        time.sleep(0.05)


@pytest.mark.parametrize(
    ("answer", "state", "detail"),
    [
        (drip, "failing", "no whole answer within"),
        (lambda request: time.sleep(5), "failing", "no whole answer within"),
        ("# filler\n" * 2000, "failing", "larger than 10,000 bytes"),
        ("<html>hello</html>", "failing", "not in Prometheus text format"),
        (bytes(range(256)) * 8, "failing", "no reconcile metrics that are known"),
        (lambda request: request.reply(exposition(1), Content_Length=9999), "failing", "no answer"),
        (lambda request: request.reply("a 1\n", Content_Type="application/openmetrics-text"), "failing", "cut short"),
        (lambda request: request.reply("", 302, Location="/elsewhere"), "failing", "HTTP 302"),
        (lambda request: request.reply("", 403), "forbidden", "HTTP 403"),
    ],
    ids=["drip", "silent", "huge", "html", "binary", "truncated", "no-eof", "redirect", "denied"],
)
def test_a_bad_answer_is_named_loses_no_count_and_holds_up_no_other_target(kubeconfig, answer, state, detail):
    with Endpoint(exposition(100)) as bad, Endpoint(exposition(0, controller="other")) as good:
        targets = [{"url": bad.url}, {"url": good.url}]
        with collecting(kubeconfig, targets=targets, timeout=0.5, maxBytes=10_000) as seen:
            seen.until(lambda: len(seen.samples) == 2, "both baselines")
            bad.answer, good.answer = answer, exposition(5, controller="other")
            seen.reaches(5)
            seen.until(lambda: detail in seen.statuses[bad.url].detail, detail)
            assert seen.statuses[bad.url].state == state
            bad.answer = exposition(130)
            seen.reaches(35)
    assert {path for path, _ in bad.requests} == {"/metrics"}


def test_malformed_lines_are_skipped_and_counted(kubeconfig):
    broken = 'workqueue_depth{name="widget} 1\nworkqueue_depth{name="widget"} many\n'
    with Endpoint(broken + exposition(1)) as operator, collecting(kubeconfig, targets=[{"url": operator.url}]) as seen:
        assert seen.status(operator.url, "ok").detail.endswith("2 malformed lines skipped")


def test_a_protected_endpoint_gets_its_own_token_and_never_the_watchs(kubeconfig, tmp_path):
    token_file, own = tmp_path / "token", jwt("loopscope-metrics", 1)
    token_file.write_text(jwt("loopscope", 2))
    with Endpoint(exposition(1), token=own, tls=self_signed(tmp_path)) as operator:
        target = {"url": operator.url, "tokenFile": token_file, "caFile": tmp_path / "tls.crt"}
        with collecting(kubeconfig, targets=[target]) as seen:
            assert "identity that watches the cluster" in seen.status(operator.url, "failing").detail
            assert operator.requests == []
            token_file.write_text(own + "\n")
            seen.status(operator.url, "ok")


def test_an_unknown_certificate_is_refused(kubeconfig, tmp_path):
    with (
        Endpoint(exposition(1), tls=self_signed(tmp_path)) as operator,
        collecting(kubeconfig, targets=[{"url": operator.url}]) as seen,
    ):
        assert "caFile" in seen.status(operator.url, "failing").advice


def test_a_password_in_the_url_is_used_and_not_shown(kubeconfig):
    with Endpoint(exposition(1)) as operator:
        secret = operator.url.replace("//", "//me:hunter2@") + "?key=hunter2"
        with collecting(kubeconfig, targets=[{"url": secret}, {"url": operator.url + "2", "cluster": "other"}]) as seen:
            seen.until(lambda: seen.samples, "a sample")
    assert "hunter2" not in repr(seen.observations)
    assert set(operator.requests) == {("/metrics?key=hunter2", "Basic bWU6aHVudGVyMg==")}
