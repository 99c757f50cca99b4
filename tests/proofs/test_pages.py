import json
import re

from django.template.loader import render_to_string

from certification.proofs.checking import check_bundle


def test_the_parts_make_no_queries_and_their_links_work(
    world, client, key, django_assert_num_queries
):
    event = world.evaluate(9)
    context = {"event": event, "certificate": world.certify(event)}
    with django_assert_num_queries(0):
        html = "".join(
            render_to_string(f"proofs/parts/{part}.html", context) for part in ("verify", "commit")
        )
    log, bundle, form = (client.get(link) for link in re.findall('href="(.*?)"', html))
    assert str(key) in log.text
    assert check_bundle(json.loads(bundle.content), key)["certificates"][0]["tier"] == "Gold"
    assert "Record the commitment" in form.text
    assert "still governs" in client.post(form.request["PATH_INFO"], follow=True).text
