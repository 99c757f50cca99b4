"""Who sees what, at every address of the site."""

from dataclasses import replace

from tests.acceptance.marks import tag
from tests.acceptance.programme import JUDGE_KEY
from tests.acceptance.routes import GATE, NOBODY, READ, STAFF, SUBMIT, TEAM, TRACES, routes
from tests.acceptance.visiting import ask, is_refusal, model_pages, unlisted

OPERATOR = TEAM | READ
TRACED = OPERATOR | TRACES | GATE

# Who may read each private field. A field that is not here is public.
READERS = {
    **dict.fromkeys(["evidence", "reasoning", "system_prompt", "tools"], OPERATOR | STAFF),
    **dict.fromkeys(["teammate", "token_name", "recipient", "file_name"], OPERATOR | STAFF),
    **dict.fromkeys(["endpoint_model", "endpoint_error"], OPERATOR | SUBMIT | STAFF),
    **dict.fromkeys(["reference", "keyed_reasoning"], STAFF),
    **dict.fromkeys(["buyer_address", "buyer_note", "refusal"], STAFF),
    **dict.fromkeys(["practice_answer", "practice_reasoning"], OPERATOR),
    **dict.fromkeys(["trace", "tool", "field", "argument", "result", "release"], TRACED),
    **dict.fromkeys(["rules", "feedback", "overruling"], TRACED),
    **dict.fromkeys(["shadowed", "shadow_answer"], TRACED),
    **dict.fromkeys(["gated_release", "release_note"], TRACED | SUBMIT),
    "deal": NOBODY,
}


def secrets_of(filled):
    """Each private thing's name, with the text to look for and who may read it."""
    ids = filled.ids
    keys = {
        "the judges' key": JUDGE_KEY,
        "the endpoint's key": tag("endpoint_key"),
        "a token": filled.token_secret,
    }
    return {
        **{field: (tag(field), readers) for field, readers in READERS.items()},
        **{name: (key, NOBODY) for name, key in keys.items()},
        "the practice event": (str(ids["practice"]), OPERATOR | SUBMIT),
    }, keys


def test_every_route_answers_its_own_audience_alone_and_leaks_nothing(filled):
    secrets, keys = secrets_of(filled)
    listed, (admin_pages, admin_rows) = list(routes(filled.ids)), model_pages()
    assert unlisted(listed + admin_pages) == set(), "Add these to tests/acceptance/routes.py."
    visitors, faults, found = filled.visitors, [], set()
    posted = {route.address for route in listed if route.method == "POST"}

    def visit(who, route, method):
        response = ask(visitors[who], method, route.address)
        said = f"{response.headers}{response.body}".lower()
        for name, (text, readers) in secrets.items():
            # A page may repeat the address that was asked for.
            if text.lower() in said and text not in route.address:
                found.add(name)
                if who not in readers and name not in route.opens:
                    faults.append(f"{who} reads {name} at {method} {route.address}")
        return response

    for route in listed:
        for who in visitors:
            response = visit(who, route, route.method)
            if route.audience is None:
                continue
            if who in route.audience:
                # An empty POST may well be a bad request, but it got past the door.
                worst = 399 if route.method == "GET" else 415
                is_right = response.status_code <= worst and not is_refusal(response)
            else:
                is_right = is_refusal(response)
                if route.address not in posted and not is_refusal(visit(who, route, "POST")):
                    faults.append(f"{who} may POST to {route.address}")
            if not is_right:
                faults.append(f"{who} gets {response.status_code} from {route.address}")

    for route in listed:
        if route.audience and route.address.startswith("/api/"):
            for method in ("OPTIONS", "TRACE"):
                if not is_refusal(visit(min(route.audience), route, method)):
                    faults.append(f"{method} is answered at {route.address}")

    # One's own agent in the address must not open another's event, run, trace or case.
    for route in listed:
        if route.names_a_thing and "/agents/desk/" in route.address:
            swapped = replace(route, address=route.address.replace("/desk/", "/rival/"))
            for who in ("other operator", "other operator's token"):
                if not is_refusal(visit(who, swapped, route.method)):
                    faults.append(f"{who} is let in to {swapped.address}")

    for route in admin_pages:
        for who in ("stranger", "owner", "read token"):
            if not is_refusal(visit(who, route, "GET")):
                faults.append(f"{who} is let in to {route.address}")
        for who in ("reviewer", "administrator"):
            visit(who, route, "GET")
    # A manager may open all that a reviewer may, and a row's page is where its text is.
    for route in admin_rows:
        visit("manager", route, "GET")

    assert not faults, "\n".join(faults)
    # Or the search could pass by looking for text that was never there.
    assert set(secrets) - found == set(keys)
    assert filled.world.server.requests[0].headers["authorization"].endswith(JUDGE_KEY)
    assert filled.endpoint.requests[0].headers["authorization"].endswith(tag("endpoint_key"))
