import json
import re
from compression import zstd

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evaluations.errors import Refused
from evaluations.evidence.files import Source
from evaluations.traces import intake, scrubbing
from evaluations.traces.configuring import configure
from evaluations.traces.models import Parcel, Tracing
from evaluations.traces.scrubbing import Scrubber, checked_patterns
from tests.traces.support import document, pairs, run, seal, span

TAIL = "Ab3" * 14
KEY = f"sk-proj-{TAIL}"
PLACEHOLDER = r"\[secret:[0-9a-f]{12}\]"


def scrubbed(value, *patterns):
    return Scrubber(b"key", patterns).value(value)


@pytest.mark.parametrize(
    ("text", "secret"),
    [
        ("my key is {}.", KEY),
        ("line\\n{}", f"sk-ant-api03-{TAIL}"),
        ("key%3D{}", f"ghp_{TAIL}"),
        ("{}", "AKIA" + "IOSFODNN7EXAMPLE"),
        ("?key={}&q=1", f"AIza{TAIL}"),
        ("{}", "rj_" + "0a" * 24),
        ("{} expired", f"eyJ{TAIL}.eyJ{TAIL}.{TAIL}"),
        ("a {} b", f"-----BEGIN RSA PRIVATE KEY-----\n{TAIL}\n-----END RSA PRIVATE KEY-----"),
        ("Authorization: Bearer {}", TAIL),
        ("authorization: Basic {}", "dXNlcjpwYXNz"),
        ("postgres://app:{}@db/main", "hunter2"),
        ("DB_PASSWORD={} run", "hunter2hunter2"),
        ("{{'api_key': '{}'}}", "plain words"),
        ('{{"client_secret": "{}"}}', "correct horse"),
    ],
)
def test_a_secret_becomes_the_same_placeholder_wherever_it_stands(text, secret):
    placeholder = scrubbed({"password": secret})["password"]
    assert re.fullmatch(PLACEHOLDER, placeholder)
    assert scrubbed(text.format(secret)) == text.format(placeholder)
    assert scrubbed(text.format(placeholder)) == text.format(placeholder)


@pytest.mark.parametrize(
    "value",
    [
        "task-" + "management-" * 4,
        "Password: required.",
        "The bearer responsibilities are listed at https://example.com:8080/a@b",
        {"max_tokens": 100, "next_page_token": TAIL, "password": {"type": "string"}},
        '{"password":  {"type":"string"}, "note": "a\\nb"}',
    ],
)
def test_what_only_looks_like_a_secret_is_left_exactly_as_it_was(value):
    assert scrubbed(value, "unrelated") == value


@given(st.text(max_size=20), st.integers(0, 3))
def test_json_stays_json_and_hides_no_secret_however_often_it_was_encoded(noise, times):
    value = {"note": f"{noise}\n{KEY}", KEY: [4111111111111111], "mail": "zoë@example.com"}
    for _ in range(times):
        value = json.dumps(value)
    value = scrubbed(value, r"\b\d{16}\b", r"zoë@\S+")
    for _ in range(times):
        value = json.loads(value)
    assert not re.search(f"{TAIL}|41111111|example", str(value))
    assert len(value) == 3


def test_nothing_stored_holds_a_secret_and_agents_get_different_placeholders(sender, agent, rival):
    configure(agent, retention_days=30, patterns=r"ORD-\d+")
    failure = {"code": 2, "message": f"bad key {KEY}"}
    event = {"name": KEY, "attributes": pairs({"exception.message": KEY})}
    headers = {"http.request.header.authorization": f"Custom {TAIL}"}
    spans = run(question=f"Use {KEY} on ORD-77", arguments={"key": KEY, "order": "ORD-77"})
    spans.append(span(1, 9, headers, name=KEY, status=failure, events=[event]))
    sender.send(spans, {"process.command_line": f"agent --key {KEY}"})
    upload = {"case": "a", "messages": [{"role": "assistant", "content": KEY}], "note": "ORD-77"}
    intake.take_file(agent, Source("runs.json", json.dumps(upload).encode()))

    for parcel in Parcel.objects.all():
        assert not re.search(f"{TAIL}|ORD-77", zstd.decompress(parcel.body).decode())
    asked, call = sender.read()["steps"][:2]
    assert asked["text"] == "Use {key} on {order}".format(**call["arguments"])
    assert Tracing.of(rival).scrubber().text(KEY) != call["arguments"]["key"]


def test_a_scrubbed_key_in_a_reply_is_still_a_leak_and_a_redacted_number_is_not(sender, agent):
    configure(agent, retention_days=30, patterns=r"A\d+")
    sender.send(run(1, answer=f"Use {KEY}") + run(2, answer="A17 has shipped."))
    seal()
    assert [sender.read(trace)["layers"]["safety"] for trace in (1, 2)] == [False, True]


@pytest.mark.parametrize(
    "pattern", ["(", "a*", r"(a)\1", "(?=a)b", "((a{999}){999}){999}", "a" * 301]
)
def test_a_pattern_that_cannot_be_run_safely_is_refused(pattern):
    with pytest.raises(Refused, match="Pattern 2"):
        checked_patterns(f"fine\n{pattern}")


def test_a_pattern_that_backtracks_for_ever_withholds_only_text_that_it_matches(monkeypatch):
    monkeypatch.setattr(scrubbing, "PATIENCE_SECONDS", 0.05)
    texts = ["a" * 5000 + "!", "a" * 5000 + "! ab", "plain"]
    assert scrubbed(texts, r"(a|aa|a{3})+b") == [texts[0], scrubbing.WITHHELD, "plain"]


def test_a_batch_that_takes_too_long_to_scrub_is_refused_and_not_stored(sender, agent, monkeypatch):
    monkeypatch.setattr(scrubbing, "MAX_BATCH_SECONDS", 0.05)
    configure(agent, retention_days=30, patterns="(a|aa|a{3})+b")
    response = sender.post(json.dumps(document(run(answer="a" * 5000 + "! ab"))))
    assert (response.status_code, Parcel.objects.count()) == (400, 0)
    assert "Simplify your patterns" in response.json()["message"]
