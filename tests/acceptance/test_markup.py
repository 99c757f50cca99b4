"""Whatever anybody types is shown as they typed it, and is never run."""

import csv
import io
import json
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest

from evaluations.programme import outbox
from tests.acceptance.marks import FORMULA, MARKUP, tag
from tests.acceptance.routes import routes
from tests.acceptance.visiting import ask, model_pages


class Page(HTMLParser):
    """What a browser would make of some HTML."""

    def __init__(self, html):
        super().__init__()
        self.names, self.texts = set(), []
        self.feed(html)
        self.close()

    def handle_starttag(self, name, attributes):
        self.names |= {name, *(attribute for attribute, _ in attributes)}
        self.texts += [value or "" for _, value in attributes]

    def handle_data(self, text):
        self.texts.append(text)


def read_html(body):
    page = Page(body)
    assert not page.names & {"x-i", "x-on"}
    return "\n".join(page.texts)


def read_xml(body):
    texts = []
    for element in ElementTree.fromstring(body).iter():
        assert not element.tag.endswith("x-i")
        assert "x-on" not in element.attrib
        # A feed reader takes such an element's text for HTML in its turn.
        read = read_html if element.get("type") == "html" else str
        texts += [read(element.text or ""), *element.attrib.values()]
    return "\n".join(texts)


def read_csv(body):
    cells = [cell for row in csv.reader(io.StringIO(body)) for cell in row]
    assert not [cell for cell in cells if cell.startswith(FORMULA)]
    return "\n".join(cells)


def read_json(body):
    return json.dumps(json.loads(body)).replace('\\"', '"')


# No browser runs the rest, since every response also forbids it to guess the type.
READERS = {
    "text/html": read_html,
    "image/svg+xml": read_xml,
    "application/atom+xml": read_xml,
    "text/csv": read_csv,
    "application/json": read_json,
    "application/jsonl": lambda body: "\n".join(map(read_json, body.splitlines())),
    **dict.fromkeys(["text/plain", "text/javascript", "application/vnd.oai.openapi"], str),
}


@pytest.mark.same_on_postgresql
def test_markup_in_every_field_stays_text_in_pages_badges_feeds_exports_and_mail(
    filled, mailoutbox
):
    listed = [route for route in routes(filled.ids) if route.audience and route.method == "GET"]
    pages, rows = model_pages()
    shown = dict.fromkeys(READERS, "")
    for route in listed + pages + rows:
        who = min(route.audience or ["administrator"])
        response = ask(filled.visitors[who], "GET", route.address)
        kind = response["Content-Type"].partition(";")[0]
        try:
            text = READERS[kind](response.body)
            assert response["X-Content-Type-Options"] == "nosniff"
            assert "default-src 'self'" in response["Content-Security-Policy"]
            assert "unsafe" not in response["Content-Security-Policy"]
            assert "&lt;x-i" not in text, "escaped twice"
        except Exception as error:
            error.add_note(f"At {route.address}")
            raise
        shown[kind] += text

    def fields_in(text):
        # Pages show structured values as JSON, in which a quotation mark has a backslash.
        text = text.replace("\\", "")
        return {field for field in filled.text.fields if tag(field) + MARKUP in text}

    assert filled.text.fields - fields_in(shown["text/html"]) == set()
    assert {"tier"} <= fields_in(shown["image/svg+xml"])
    assert {"agent", "decision", "replay_note"} <= fields_in(shown["application/atom+xml"])
    assert {"case", "input"} <= fields_in(shown["text/csv"])
    assert {"evidence", "trace"} <= fields_in(shown["application/json"])

    outbox.send_due()
    for mail in mailoutbox:
        assert mail.message().get_content_type() == "text/plain"
        assert "&lt;x-i" not in mail.subject + mail.body
    mailed = fields_in("\n".join(mail.subject + mail.body for mail in mailoutbox))
    assert {"programme", "operator", "agent", "tier", "decision", "refusal"} <= mailed
