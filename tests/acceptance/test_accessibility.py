"""Every page in Chromium: nothing fails axe-core, breaks the CSP or spills off a phone."""

import pytest
from axe_playwright_python.sync_playwright import Axe

from tests.acceptance.browser import chromium, needs_chromium
from tests.acceptance.routes import routes
from tests.acceptance.visiting import ask

PHONE = {"width": 375, "height": 800}
ALSO = {
    "stranger": ["/accounts/login/", "/accounts/signup/", "/accounts/password/reset/"],
    "owner": ["/accounts/email/", "/accounts/2fa/", "/accounts/password/change/"],
    "newcomer": ["/console/join/"],
    "manager": [
        "/admin/certification/review/",
        "/admin/certification/buyerrequest/",
        "/admin/evaluations/operator/",
        "/admin/evaluations/job/",
        "/admin/evaluations/suite/add/",
        "/admin/evaluations/judge/add/",
    ],
}


def pages_of(filled):
    """Who opens which address, for all that answer with a page."""
    for route in routes(filled.ids):
        viewers = [who for who in ALSO if who in (route.audience or ())]
        if viewers and route.method == "GET":
            response = ask(filled.visitors[viewers[0]], "GET", route.address)
            if response.status_code == 200 and response["Content-Type"].startswith("text/html"):
                yield viewers[0], route.address
    yield from ((who, address) for who, addresses in ALSO.items() for address in addresses)


@needs_chromium
@pytest.mark.same_on_postgresql
def test_anyone_can_use_every_page(live_server, filled):
    pages, axe, faults = list(pages_of(filled)), Axe(), []
    sessions = {who: filled.visitors[who].session.session_key for who in ALSO}
    with chromium() as browser:
        page = browser.new_page(viewport=PHONE, base_url=live_server.url)
        page.on("console", lambda said: said.type == "error" and faults.append(said.text))
        for number, (who, address) in enumerate(pages):
            session = {"name": "sessionid", "value": sessions[who], "url": live_server.url}
            page.context.add_cookies([session])
            # The two schemes share one set of colours, so each page need not be seen in both.
            page.emulate_media(color_scheme="dark" if number % 2 else "light")
            assert page.goto(address).url == live_server.url + address
            if page.evaluate("document.documentElement.scrollWidth") > PHONE["width"]:
                faults.append(f"{address} is wider than a phone")
            options = {"preload": False, "resultTypes": ["violations"]}
            faults += [
                f"{address} fails {found['id']} at {found['nodes'][0]['html']}"
                for found in axe.run(page, options=options).response["violations"]
                if found["impact"] in ("serious", "critical")
            ]
    assert len(pages) > 50
    assert not faults, "\n".join(faults)
