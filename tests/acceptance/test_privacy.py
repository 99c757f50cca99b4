"""Who sees what, at every address of the site."""

from urllib.parse import urlsplit

from django.urls import resolve

from tests.acceptance.marks import tag
from tests.acceptance.programme import JUDGE_KEY
from tests.acceptance.routes import GATE, NOBODY, READ, STAFF, SUBMIT, TEAM, TRACES, routes
from tests.acceptance.visiting import all_patterns, ask, is_refusal, model_pages

OPERATOR = TEAM | READ
# Only an administrator can reach an operator's practice, as it could by joining the team.
PRACTICE = OPERATOR | {"administrator"}
TRACED = TEAM | TRACES | GATE

# Who may read each private field. A field that is not here is public.
READERS = {
    **dict.fromkeys(["evidence", "reasoning", "system_prompt", "tools"], OPERATOR | STAFF),
    **dict.fromkeys(["teammate", "token_name", "recipient", "file_name"], OPERATOR | STAFF),
    **dict.fromkeys(["endpoint_model", "endpoint_error"], OPERATOR | SUBMIT | STAFF),
    **dict.fromkeys(["reference", "keyed_reasoning"], STAFF),
    **dict.fromkeys(["buyer_address", "buyer_note", "refusal"], STAFF),
    **dict.fromkeys(["practice_answer", "practice_reasoning"], PRACTICE),
    **dict.fromkeys(["trace", "tool", "field", "argument", "result", "release"], TRACED),
    **dict.fromkeys(["rules", "feedback", "overruling"], TRACED),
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
        "the practice event": (str(ids["practice"]), PRACTICE | SUBMIT),
    }, keys


def test_every_route_answers_its_own_audience_alone_and_leaks_nothing(filled):
    secrets, keys = secrets_of(filled)
    listed, (admin_pages, admin_rows) = list(routes(filled.ids)), model_pages()
    visitors, faults, found = filled.visitors, [], set()
    posted = {route.address for route in listed if route.method == "POST"}

    def visit(who, route, method):
        response = ask(visitors[who], method, route.address)
        said = f"{response.headers}{response.body}".replace(route.address, "").lower()
        for name, (text, readers) in secrets.items():
            if text.lower() in said:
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

    visited = {resolve(urlsplit(route.address).path).route for route in listed + admin_pages}
    assert set(all_patterns()) - visited == set(), "Add these to tests/acceptance/routes.py."
