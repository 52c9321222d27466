"""The operators' pages in Chromium."""

import pytest
from playwright.sync_api import expect

from dashboard.live import invalidate
from tests.dashboard.sample_operators import store_an_upgrade
from tests.support.asgi_server import Server
from tests.support.browser import DESKTOP, PHONE, open_page, serious_violations, settle, visit
from tests.support.loopscope import store_scenario

pytestmark = [
    pytest.mark.django_db(transaction=True),
    pytest.mark.filterwarnings("ignore:StreamingHttpResponse must consume"),
]


@pytest.fixture
def server():
    server = Server()
    server.start()
    yield server
    server.stop()


@pytest.mark.parametrize(("size", "theme"), [(DESKTOP, "dark"), (PHONE, "light")])
def test_a_finding_leads_to_the_report_card_where_a_rollback_shows_live(browser, server, size, theme):
    cluster = store_an_upgrade()
    with open_page(browser, size, theme, base_url=server.url) as page:
        visit(page, f"/findings/{cluster.findings[0].id}")
        page.get_by_role("link", name="widget-operator 1.2.0").click()
        settle(page)
        versions = page.locator("#versions thead th")
        expect(versions).to_have_text(["Figure", "1.1.4", "1.2.0", "Change"])
        expect(page.locator("#events")).to_contain_text("OOM kill")

        cluster.set_version(cluster.deployment, "1.1.4")
        cluster.wait(10)
        store_scenario(cluster)
        invalidate({"operators"})
        expect(versions).to_have_text(["Figure", "1.1.4", "1.2.0", "1.1.4", "Change"])
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        assert (serious_violations(page), page.problems) == ([], [])
