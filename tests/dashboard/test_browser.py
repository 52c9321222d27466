"""The pages in Chromium, served by uvicorn over the test database."""

import re
from urllib.parse import parse_qs, urlsplit

import pytest
from playwright.sync_api import expect

from alerts.models import Silence
from dashboard.live import invalidate
from diagnosis.common.times import format_time, parse_time
from tests.dashboard.sample_cluster import MARKUP, SampleCluster, every_page, object_id
from tests.support.asgi_server import Server
from tests.support.browser import DESKTOP, PHONE, open_page, serious_violations, settle, visit
from tests.support.loopscope import store_scenario
from tests.support.programs import wait_until

pytestmark = [
    pytest.mark.django_db(transaction=True),
    pytest.mark.filterwarnings("ignore:StreamingHttpResponse must consume"),
]


@pytest.fixture
def sample(monkeypatch):
    monkeypatch.setattr("history.models.clusters.SILENT_SECONDS", 3600)
    return SampleCluster()


@pytest.fixture
def server(sample):
    server = Server()
    server.start()
    yield server
    server.stop()


@pytest.fixture
def page(browser, server):
    options = {"timezone_id": "Asia/Kolkata", "permissions": ["clipboard-read", "clipboard-write"]}
    with open_page(browser, base_url=server.url, **options) as page:
        yield page
        # A stopped server refuses the socket, and Chromium logs that.
        assert [problem for problem in page.problems if "ERR_CONNECTION" not in problem] == []


def publish(sample):
    store_scenario(sample)
    invalidate({"findings", "objects"})


def parameters(page):
    return {name: values[0] for name, values in parse_qs(urlsplit(page.url).query).items()}


def test_an_alert_link_leads_to_cause_evidence_and_fix_and_on_to_the_object(page, sample):
    finding = sample.finding("transition-time-rewrite")
    visit(page, f"/findings/{finding.id}")
    cause = page.locator("#evidence .delta.is-cause").first
    expect(page.get_by_role("heading", level=1)).to_have_text(finding.summary)
    expect(cause).to_contain_text("status.conditions[type=Ready].lastTransitionTime")
    for part in (page.locator("h1"), page.locator("#chain"), page.locator("#fix")):
        expect(part).to_be_in_viewport(ratio=0.99)
    expect(page.locator("#rate .plot")).to_contain_text("Restart")
    assert serious_violations(page) == []

    written = cause.locator("ins").inner_text()
    page.locator("#evidence .when a").first.click()
    settle(page)
    expect(page.get_by_role("heading", level=1)).to_have_text(re.compile("exchange-"))
    expect(page.locator("#difference ins")).to_have_text(written)
    expect(page.locator("#timeline .plot")).to_contain_text("restamped")
    assert serious_violations(page) == []

    page.get_by_role("link", name="Use as base").last.click()
    expect(page.locator("tr.chosen").last).to_have_id(page.locator("#version-list tr").last.get_attribute("id"))
    page.get_by_role("link", name="Its YAML").click()
    expect(page.locator("#yaml")).to_contain_text(f"lastTransitionTime: {written}")
    page.go_back()
    expect(page.locator("#difference")).to_be_visible()


def test_updates_arrive_can_be_paused_and_catch_up_after_a_reconnect(page, sample, server):
    visit(page, "/findings?rule=duplicate-condition")
    page.evaluate("window.neverReloaded = true")
    rows = page.locator("#findings tbody tr")
    expect(rows).to_have_count(1)

    def duplicate_in(kind):
        sample.duplicate(sample.create("a", kind, status={"conditions": [{"type": "Ready", "status": "True"}]}))
        sample.wait(5)
        publish(sample)

    duplicate_in("Live")
    expect(rows).to_have_count(2, timeout=12_000)  # sooner than the page's own timer

    page.get_by_role("button", name="Live").click()
    assert parameters(page)["paused"] == "1"
    duplicate_in("Paused")
    page.wait_for_timeout(1500)
    assert rows.count() == 2
    page.get_by_role("button", name="Paused").click()
    expect(rows).to_have_count(3)

    server.stop()
    expect(page.get_by_role("alert")).to_contain_text("Disconnected")
    duplicate_in("Missed")
    server.start()
    expect(rows).to_have_count(4)
    expect(page.get_by_role("alert")).to_be_hidden()
    assert page.evaluate("window.neverReloaded")


@pytest.mark.slow
def test_zoom_is_shared_and_survives_updates_with_scroll_and_selection(page, sample):
    visit(page, "/")
    box = page.locator("#writes .nsewdrag").bounding_box()
    page.mouse.move(box["x"] + box["width"] * 0.3, box["y"] + 30)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] * 0.7, box["y"] + 30, steps=4)
    page.mouse.up()
    page.wait_for_url(re.compile("from="))
    start, end = (parse_time(parameters(page)[name]) for name in ("from", "to"))
    assert sample.now - 150 < start < end < sample.now + 60

    def wait_for_axes(offset):
        starts = "[...document.querySelectorAll('.plot')].map(plot => Date.parse(plot.layout.xaxis.range[0] + 'Z'))"
        expected = [pytest.approx((start + offset) * 1000, abs=2)] * 2
        wait_until(lambda: page.evaluate(starts) == expected, "both charts to show the range")

    wait_for_axes(0)
    page.get_by_role("button", name="Local").click()
    wait_for_axes(5.5 * 3600)

    summary = page.locator(f"#finding-{sample.finding('transition-time-rewrite').id} .cause")
    summary.select_text()
    page.evaluate("scrollTo(0, 120)")
    selected = page.evaluate("getSelection().toString()")
    sample.duplicate(sample.exchanges[0])
    sample.wait(5)
    publish(sample)
    expect(page.locator("#stats dd").first).to_contain_text(str(len(sample.findings)))
    assert (page.evaluate("getSelection().toString()"), page.evaluate("scrollY")) == (selected, 120)
    wait_for_axes(5.5 * 3600)

    carried = parameters(page)
    page.get_by_role("link", name="Controllers", exact=True).click()
    expect(page).to_have_title(re.compile("Controllers"))
    assert parameters(page) == carried


@pytest.mark.slow
def test_search_filters_and_actions_work_by_keyboard(page, sample):
    visit(page, "/objects")
    page.get_by_label("Name, namespace or kind").press_sequentially("retired")
    expect(page.locator("#objects tbody tr")).to_have_text([re.compile("retired.*Deleted", re.DOTALL)])
    expect(page.get_by_label("Name, namespace or kind")).to_be_focused()
    assert parameters(page) == {"q": "retired"}

    page.keyboard.press("Control+k")
    page.keyboard.type("fight over")
    expect(page.locator("#search-results a")).to_have_count(1)
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    expect(page.locator(".side .value")).to_have_text([re.compile("[25]")] * 2)
    settle(page)

    page.get_by_role("button", name="Copy bug report").press("Enter")
    expect(page.get_by_role("status")).to_have_text("Copied to the clipboard.")
    assert "`spec.replicas`" in page.evaluate("navigator.clipboard.readText()")
    page.get_by_role("button", name="Acknowledge").press("Enter")
    expect(page.locator("#head")).to_contain_text("Acknowledged by local")
    settle(page)
    page.get_by_role("button", name="Silence").press("Enter")
    page.keyboard.type("Being fixed")
    page.keyboard.press("Enter")
    expect(page.locator("#head")).to_contain_text("Silenced until")
    assert Silence.objects.get().match == {"finding": [sample.finding("field-fight").id]}


@pytest.mark.slow
def test_the_tables_sort_filter_and_keep_the_range(page, sample):
    visit(page, "/findings?range=1h&paused=0")
    rows, cost = page.locator("#findings tbody tr"), page.get_by_role("columnheader", name="Cost")
    cost.get_by_role("link").click()
    expect(cost).to_have_attribute("aria-sort", "descending")
    expect(rows.first).to_contain_text("12 Exchanges")
    cost.get_by_role("link").click()
    expect(rows.last).to_contain_text("12 Exchanges")

    rows.first.get_by_role("link", name="shop", exact=True).click()
    expect(page.get_by_label("Namespace", exact=True)).to_have_value("shop")
    page.get_by_label("Text").press_sequentially("replicas autoscaler")
    expect(rows).to_have_count(1)
    page.get_by_role("link", name="Clear all").click()
    expect(rows).to_have_count(len(sample.findings))
    expect(page.get_by_label("Text")).to_have_value("")
    assert parameters(page) == {"range": "1h", "sort": "-cost", "paused": "0"}

    visit(page, "/objects")
    selector = page.get_by_label("Label selector")
    selector.press_sequentially("tier in (data")
    expect(page.locator("#objects")).to_contain_text("not a label selector")
    selector.press_sequentially(",web)")
    expect(page.locator("#objects tbody tr")).to_have_count(1)


@pytest.mark.slow
def test_a_typed_time_survives_a_change_of_zone_and_a_bad_range_is_no_dead_end(page, sample):
    typed = format_time(sample.now - 60)[:19]
    visit(page, f"/objects/{object_id(sample.long)}?tab=yaml&at={typed}")
    page.get_by_role("button", name="Local").click()
    expect(page.get_by_label("As of")).to_have_value(re.compile(format_time(sample.now - 60 + 5.5 * 3600)[:16]))

    page.get_by_role("button", name="Custom").click()
    page.get_by_label("From", exact=True).fill("2099-01-01T00:00:01")
    page.get_by_role("button", name="Apply").click()
    expect(page.locator("#custom-range input:invalid")).to_have_attribute("name", "to")
    assert "from" not in parameters(page)

    page.goto("/?from=2030-01-02T00:00:00Z&to=2030-01-01T00:00:00Z")
    page.get_by_role("link", name="Objects", exact=True).click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Objects")
    assert parameters(page) == {}
    page.problems[:] = [problem for problem in page.problems if "status of 400" not in problem]


def test_the_timeline_keeps_markup_as_text_and_opens_a_write(page, sample):
    visit(page, f"/objects/{object_id(sample.long)}")
    plot = page.locator("#timeline .plot")
    expect(plot.locator(".ytick").first).to_contain_text("<a href=")
    plot.evaluate("plot => Plotly.Fx.hover(plot, [{curveNumber: 0, pointNumber: plot.data[0].x.length - 1}])")
    expect(plot.locator(".hoverlayer")).to_contain_text(MARKUP)
    expect(page.locator("main .plot a, main a[href*='evil.invalid/'], main img")).to_have_count(0)

    position = plot.evaluate("plot => plot.data.at(-1).hovertext.findIndex(text => text.includes('fabric8'))")
    plot.scroll_into_view_if_needed()
    stroke = plot.locator(".scatterlayer .trace").last.locator(".point").nth(position).bounding_box()
    page.mouse.move(stroke["x"] + stroke["width"] / 2, stroke["y"] + stroke["height"] / 2)
    expect(plot.locator(".hoverlayer")).to_contain_text("fabric8")
    page.mouse.down()
    page.mouse.up()
    page.wait_for_url(re.compile("at="))
    expect(page.locator("#difference")).to_contain_text("Ready#2")


@pytest.mark.slow
@pytest.mark.parametrize(("theme", "size"), [("light", DESKTOP), ("dark", PHONE)])
def test_every_page_fits_and_is_accessible(browser, server, sample, theme, size):
    with open_page(browser, size, theme, base_url=server.url) as page:
        for path in every_page(sample):
            visit(page, path)
            assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), path
            assert (serious_violations(page), page.problems) == ([], []), path
