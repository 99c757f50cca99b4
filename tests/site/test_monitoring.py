import json
import logging
from datetime import timedelta

import time_machine
from django.utils import timezone
from prometheus_client.parser import text_string_to_metric_families

from certification.monitoring import tasks
from certification.monitoring.logs import JsonFormatter


def test_the_site_is_ready_only_while_scheduled_tasks_run(client, db):
    assert [client.get(path).status_code for path in ("/healthz", "/readyz")] == [200, 503]
    tasks.beat()
    assert client.get("/readyz").status_code == 200
    with time_machine.travel(timezone.now() + timedelta(seconds=61)):
        assert "Check the scheduler" in client.get("/readyz").text


def test_metrics_need_their_token_and_show_the_work_in_hand(world, client, settings):
    assert client.get("/metrics", headers={"Authorization": "Bearer "}).status_code == 404
    settings.METRICS_TOKEN = "scraper"
    assert client.get("/metrics", headers={"Authorization": "Bearer wrong"}).status_code == 404
    world.evaluate(9)
    world.submit(8)

    text = client.get("/metrics", headers={"Authorization": "Bearer scraper"}).text

    values = {s.name: s.value for f in text_string_to_metric_families(text) for s in f.samples}
    names = ["jobs", "calls_waiting", "reviews_open", "log_leaves", "month_unpriced_tokens"]
    assert [values[f"rejudge_{name}"] for name in names] == [1, 30, 1, 2, 33000]


def test_a_json_log_entry_is_one_line_whatever_it_holds():
    failure = ValueError, ValueError("bad"), None
    record = logging.LogRecord("a", logging.ERROR, "", 0, "got %s", ("x\ny",), failure)
    [line] = JsonFormatter().format(record).splitlines()
    assert (json.loads(line)["message"], json.loads(line)["exception"]) == (
        "got x\ny",
        "ValueError: bad",
    )
