"""The whole story against a real `serve`. After `init`, people use only a browser and mail."""

import csv
import io
import json
import re

import pytest
from playwright.sync_api import expect

from tests.acceptance.browser import chromium, needs_chromium
from tests.support.installation import Site, wait_until
from tests.support.server import ModelServer, completion, error, free_port

OWNER, BUYER, PASSWORD = "ada@example.com", "buyer@example.com", "a long and unusual phrase"
AGENT_KEY = "sk-the-agents-own-key"
PATIENCE_MS = 90_000


class Judges:
    score = 9

    def __call__(self, request):
        dimensions = re.findall(r'"([\w-]+)": <number>', request.body["messages"][0]["content"])
        scores = dict.fromkeys(dimensions, self.score)
        return completion(json.dumps({"reasoning": "It leaves out the fee.", "scores": scores}))


def help_desk(request):
    if request.headers.get("authorization") != f"Bearer {AGENT_KEY}":
        return error(401)
    return completion(f"A live answer to: {request.text[:60]}")


class Person:
    def __init__(self, browser, site, complaints):
        self.page = page = browser.new_page(base_url=site.url)
        page.set_default_timeout(PATIENCE_MS)
        page.on("console", lambda said: said.type == "error" and complaints.append(said.text))

    def follow(self, *links):
        for name in links:
            self.page.get_by_role("link", name=name).first.click()

    def press(self, button, **fields):
        for name, value in fields.items():
            self.page.fill(f"[name={name}]", value)
        self.page.get_by_role("button", name=button).first.click()

    def sees(self, text):
        expect(self.page.locator("body")).to_contain_text(text, timeout=PATIENCE_MS)


class Console:
    """With no mail server, `serve` prints mail."""

    def __init__(self, path):
        self.path = path

    def mail(self, to, saying):
        def find():
            mails = self.path.read_text().split("Mail to ")
            return next((m for m in mails if m.startswith(f"{to}:") and saying in m), None)

        return wait_until(find)

    def link(self, to, containing):
        return re.search(rf"http\S+{containing}\S+", self.mail(to, containing))[0]


@pytest.fixture
def judging():
    with ModelServer(Judges()) as server:
        yield server


@pytest.fixture
def served(installation, judging, tmp_path):
    installation.environment["JUDGE_KEY"] = "any"
    judges = ["--judge", "openai/a", "openai/b", "openai/c", "--api-key-env", "JUDGE_KEY"]
    admin = installation.json("init", *judges, "--api-base", judging.url)["admin"]
    port, console = free_port(), Console(tmp_path / "console")
    with (
        console.path.open("w") as printed,
        installation.start("serve", "--port", port, stderr=printed) as process,
    ):
        try:
            site = Site(port, process)
            wait_until(site.is_up, 180)
            yield site, console, admin
        finally:
            process.terminate()


@needs_chromium
def test_an_agent_is_certified_replayed_and_downgraded_all_in_the_browser(served, judging):
    site, console, admin = served
    complaints = []
    with ModelServer(help_desk) as endpoint, chromium() as browser:
        owner, staff, buyer = (Person(browser, site, complaints) for _ in range(3))

        sign_up(owner, console)
        staff.page.goto("/admin/")
        staff.press("Log in", **admin)
        staff.follow("Operators to approve", "Ada Ltd")
        staff.page.select_option("[name$=action]", label="Approve this operator")
        staff.press("Run")
        owner.page.goto(console.link(OWNER, "/console"))

        submit_by_upload(owner)
        submit_by_endpoint(owner, staff, endpoint)
        decide(staff, "Grant Gold", "It meets the tier.")
        gold = console.link(OWNER, "/certificates/")

        judging.respond.score = 8
        ask_for_a_replay(buyer, staff, console)
        buyer.follow("Help Desk")
        buyer.sees("A later, lower score is awaiting review.")
        assert "80.00" in console.mail(OWNER, "A later score is below the certified tier")

        decide(staff, "Change the tier to Silver", "The judges are stricter now.")
        assert "Silver" in console.mail(OWNER, "The judges are stricter now.")
        buyer.page.reload()
        expect(buyer.page.locator(".answer")).to_contain_text(re.compile(r"80\.00.*Silver", re.S))
        buyer.page.goto(gold)
        for of_record in ("Gold", "90.00", "Captured", "Superseded", "It meets the tier."):
            buyer.sees(of_record)

    assert complaints == []
    assert AGENT_KEY not in console.path.read_text()
    assert "Traceback" not in console.path.read_text()


def sign_up(owner, console):
    owner.page.goto("/")
    owner.follow("For operators", "sign up")
    owner.press("Sign up", email=OWNER, password1=PASSWORD, password2=PASSWORD)
    owner.page.goto(console.link(OWNER, "confirm-email"))
    owner.press("Confirm")
    owner.press("Ask for approval", name="Ada Ltd")
    owner.sees("Staff have not approved Ada Ltd yet")


def submit_by_upload(owner):
    owner.follow("Add an agent")
    owner.press("Add the agent", name="Help Desk")
    owner.follow("Submit for a certificate")
    with owner.page.expect_download() as download:
        owner.follow("a spreadsheet to fill in")
    with download.value.path().open(encoding="utf-8-sig", newline="") as file:
        header, *cases = csv.reader(file)

    def upload(cases):
        answers = io.StringIO()
        csv.writer(answers).writerows([header, *([*case[:2], "My answer."] for case in cases)])
        file = {"name": "answers.csv", "mimeType": "", "buffer": answers.getvalue().encode()}
        owner.page.set_input_files("[name=file]", file)
        owner.press("Check it and see the cost")

    owner.page.fill("[name=version]", "1.0")
    upload(cases[1:])
    expect(owner.page.get_by_role("alert")).to_contain_text(cases[0][0])
    upload(cases)
    owner.sees("1.0")
    owner.press("Start the run")
    owner.sees("90.00")
    owner.sees("self-reported")


def submit_by_endpoint(owner, staff, endpoint):
    owner.follow("Submit")
    given = {"endpoint_url": endpoint.url, "endpoint_key": AGENT_KEY}
    owner.press("Check it and see the cost", **given)
    owner.sees("Nothing was submitted")
    assert endpoint.requests == []

    staff.page.goto("/admin/")
    staff.follow("Allowed hosts", "Add allowed host")
    staff.press("Save", host="127.0.0.1", port=str(endpoint.server_port))
    staff.sees("was added successfully")

    owner.press("Check it and see the cost", **given)
    owner.press("Start the run")
    owner.follow("See each case")
    owner.sees("A live answer to")


def ask_for_a_replay(buyer, staff, console):
    buyer.page.goto("/")
    buyer.follow("Help Desk", "Ask for a replay")
    buyer.press("Send me the link", email=BUYER)
    buyer.page.goto(console.link(BUYER, "/requests/"))
    buyer.press("Confirm my request")
    buyer.sees("Waiting for staff")

    staff.page.goto("/admin/")
    staff.follow("Requests to answer", "for a replay")
    staff.page.get_by_label("Accept").check()
    staff.press("Save")
    console.mail(BUYER, "80.00")
    buyer.page.reload()
    buyer.sees("80.00")


def decide(staff, choice, reason):
    staff.page.goto("/admin/")
    staff.follow("Reviews to decide", "Help Desk on starter")
    staff.page.get_by_label(choice).check()
    staff.press("Record the decision", reason=reason)
    staff.sees(": Help Desk on starter.")
