"""The staff's pages in Chromium: nothing spills off a phone, breaks the CSP or fails axe-core."""

import shutil

import pytest
from axe_playwright_python.sync_playwright import Axe
from django.urls import reverse
from playwright.sync_api import sync_playwright

from certification.certificates.models import Decision

QUIET = ["background-networking", "component-update", "sync", "quic"]


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_a_manager_lowers_a_tier_on_pages_that_anyone_can_use(world, live_server, manager, owned):
    original = world.evaluate([7, 8, 8, 9, 9, 9, 9.5, 10, 10, 10], agent=owned)
    world.certify(original)
    world.replay(original)
    paths = [
        "/admin/",
        reverse("admin:decide", args=[owned.pk, world.suite.pk]),
        "/admin/certification/review/",
    ]
    session = {"name": "sessionid", "value": manager.session.session_key, "url": live_server.url}
    complaints = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=[f"--disable-{flag}" for flag in QUIET]
        )
        page = browser.new_page(viewport={"width": 375, "height": 800}, base_url=live_server.url)
        page.context.add_cookies([session])
        page.on("console", lambda said: said.type == "error" and complaints.append(said.text))
        for path in paths:
            page.goto(path)
            assert (complaints, page.evaluate("document.documentElement.scrollWidth")) == ([], 375)
            found = Axe().run(page, options={"preload": False}).response["violations"]
            assert not [v["id"] for v in found if v["impact"] in ("serious", "critical")], path
        page.get_by_role("link", name="on basics").click()
        page.get_by_label("Change the tier to Bronze").check()
        page.get_by_label("Reason").fill("The new judges are stricter.")
        page.get_by_role("button", name="Record the decision").click()
        page.get_by_text("Tier changed").wait_for()
    assert Decision.objects.latest("pk").grants.tier == "Bronze"
