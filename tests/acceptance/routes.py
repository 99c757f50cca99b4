"""Every address of the site, by whom it answers. A route that is not here fails test_privacy.

A line is a method if not GET, an address, and after "+" the private fields that it shows to
whomever it answers, as an address with a secret in it does. A query is also sent as the body.
The blanks are `FilledProgramme.ids`. The admin's pages for each model come from its registry.
"""

from dataclasses import dataclass

TEAM = frozenset({"owner", "teammate"})
MEMBERS = TEAM | {"other operator"}
MANAGERS = frozenset({"manager", "administrator"})
STAFF = MANAGERS | {"reviewer"}
SIGNED_IN = MEMBERS | STAFF | {"newcomer"}
# The one has the scopes `read` and `submit`, and the other `gate` and `traces`.
SHARING, SHADOW = frozenset({"sharing token"}), frozenset({"shadow token"})
READ, SUBMIT = SHARING | {"read token"}, SHARING | {"submit token"}
TRACES, GATE = SHADOW | {"traces token"}, SHADOW | {"gate token"}
# Each has every scope, and is for something else.
OTHER_OPERATOR = frozenset({"other operator's token"})
OTHER_TOKENS = OTHER_OPERATOR | {"other agent's token"}
TOKENS = READ | SUBMIT | TRACES | GATE | OTHER_TOKENS
EVERYONE = SIGNED_IN | TOKENS | {"stranger", "monitor"}
NOBODY = frozenset()

_AGENT = "/console/agents/desk"
_API = "/api/v1/operator/agents/desk"

_TABLE = {
    EVERYONE: """
        /
        /agents/desk/
        /agents/desk/badge.svg
        /agents/desk/feed.atom
        /agents/desk/request/
        /events/{event}/
        /events/{replay}/
        /events/{replay}/cases/
        /events/{replay}/bundle.json
        /events/{event}/commit/
        /certificates/{certificate}/
        /suites/
        /suites/support/
        /suites/support/compare/?agent=desk&agent=peer
        /campaigns/
        /campaigns/{campaign}/
        /judges/
        /log/
        /policy/
        /policy/1/
        /requests/sent/
        /healthz
        /api/docs/
        /api/v1/agents
        /api/v1/agents/desk/score
        /api/v1/agents/desk/eligibility?tier=silver
        /api/v1/agents/desk/freshness
        /api/v1/agents/desk/events
        /api/v1/agents/desk/replays
        /api/v1/agents/desk/certificates
        /api/v1/events/{replay}
        /api/v1/events/{replay}/judges
        /api/v1/certificates/{certificate}
        /api/v1/campaigns
        /api/v1/campaigns/{campaign}/replays
        /api/v1/judges
        /api/v1/log/checkpoint
        /api/v1/log/keys
        /api/v1/log/inclusion?index={practice_leaf}&size=9
        /api/v1/log/consistency?old_size=1&size=9
        /api/schema/
        POST /api/v1/commitments

        /shared/{shared}/  + evidence reasoning system_prompt tools
        /requests/{requester}/  + buyer_address refusal
        /commitments/{commitment}/  + buyer_address deal
        /commitments/{commitment}/receipt.txt  + deal
        /commitments/confirm/{commitment_code}/  + buyer_address
        POST /commitments/{commitment}/forget/
        /api/v1/commitments/{commitment}  + deal
    """,
    NOBODY: """
        /events/{practice}/
        /events/{practice}/cases/
        /events/{practice}/bundle.json
        /events/{practice}/commit/
        /suites/practice/
        /agents/sibling/
        /agents/sibling/feed.atom
        /api/v1/events/{practice}
        /api/v1/events/{practice}/judges
        /api/v1/agents/desk/score?suite=practice
        /admin/certification/review/replay/{practice}/
        /admin/certification/review/cases/{practice}/
        /admin/no-such-page/
    """,
    TEAM: f"""
        {_AGENT}/
        {_AGENT}/?suite=practice
        {_AGENT}/submit/
        {_AGENT}/practise/
        {_AGENT}/confirm/{{proposal}}/
        {_AGENT}/runs/
        {_AGENT}/runs/{{run}}/
        {_AGENT}/runs/{{paused}}/
        {_AGENT}/events/{{event}}/
        {_AGENT}/events/{{practice}}/
        {_AGENT}/events/{{event}}/replay/
        {_AGENT}/events/{{event}}/links/
        POST {_AGENT}/events/{{event}}/links/{{link}}/end/
        POST {_AGENT}/certificates/{{certificate}}/renew/
        {_AGENT}/traces/
        {_AGENT}/traces/trends/
        {_AGENT}/traces/send/
        {_AGENT}/traces/rules/
        {_AGENT}/traces/settings/
        {_AGENT}/traces/submit/
        {_AGENT}/traces/{{trace}}/
        {_AGENT}/traces/{{trace}}/recording.json
        POST {_AGENT}/traces/{{trace}}/delete/
        POST {_AGENT}/traces/findings/{{finding}}/
        {_AGENT}/dataset/
        {_AGENT}/dataset/gaps/
        {_AGENT}/dataset/versions/
        {_AGENT}/dataset/settings/
        {_AGENT}/dataset/v1.jsonl
        {_AGENT}/dataset/cases/{{trace}}/
        POST {_AGENT}/dataset/cases/{{trace}}/remove/
        POST {_AGENT}/dataset/promote/?trace={{trace}}
        {_AGENT}/gate/
        {_AGENT}/gate/{{result}}/
        {_AGENT}/gate/{{result}}/cases/{{gate_case}}/
        {_AGENT}/shadow/
        {_AGENT}/shadow/release/?name={{shadowed}}
        {_AGENT}/shadow/runs/{{shadow_run}}/
        {_AGENT}/errors/
        {_AGENT}/errors/{{cluster}}/
        {_AGENT}/errors/diagnosis/{{trace}}/
        {_AGENT}/errors/releases/
        {_AGENT}/errors/releases/{{record}}/
        POST /console/team/{{member}}/promote/
        POST /console/team/{{member}}/remove/
        POST /console/invitations/{{invitation}}/withdraw/
        POST /console/tokens/{{token}}/revoke/
    """,
    # These are about whoever asks.
    MEMBERS: """
        /console/
        /console/new-agent/
        /console/team/
        /console/tokens/
        /console/suites/practice/
        /console/suites/support/inputs.csv
        /console/suites/support/inputs.jsonl
    """,
    SIGNED_IN: """
        /console/join/
    """,
    frozenset({"newcomer"}): """
        POST /console/join/{invitation}/
    """,
    READ: f"""
        {_API}
        {_API}/events
        {_API}/events/{{event}}/cases
        {_API}/events/{{practice}}/cases
        {_API}/events/{{event}}/links
        {_API}/errors
        {_API}/errors/{{cluster}}
        {_API}/errors/{{cluster}}/failures
        {_API}/diagnoses/{{trace}}
        {_API}/releases
        {_API}/releases/{{record}}
    """,
    READ | SUBMIT: f"""
        {_API}/runs
        {_API}/runs/{{paused}}
    """,
    SUBMIT: f"""
        POST {_API}/estimate
        POST {_API}/submissions
        POST {_API}/runs/{{paused}}/resume
        POST {_API}/events/{{event}}/replay
        POST {_API}/certificates/{{certificate}}/renewal
        DELETE {_API}/events/{{event}}/links/{{link}}
        POST {_API}/traces/submit
        PUT {_API}/errors/{{cluster}}/resolution
        DELETE {_API}/errors/{{cluster}}/resolution
        POST {_API}/diagnoses/{{trace}}
    """,
    READ | OTHER_OPERATOR: """
        /api/v1/operator/spend
    """,
    SUBMIT | OTHER_OPERATOR: """
        POST /api/v1/operator/agents
    """,
    READ | OTHER_TOKENS: """
        /api/v1/operator/agents
    """,
    READ | SUBMIT | OTHER_TOKENS: """
        /api/v1/operator/suites
        /api/v1/operator/suites/support/inputs.csv
    """,
    TRACES: f"""
        /api/v1/traces/{{trace}}
        POST /api/v1/traces/{{trace}}/feedback?agent=desk
        POST {_API}/traces
    """,
    TRACES | OTHER_TOKENS: """
        POST /v1/traces
    """,
    GATE: f"""
        {_API}/rules
        {_API}/dataset
        {_API}/dataset/v1.jsonl
        {_API}/dataset/cases/{{trace}}
        {_API}/gate-results
        POST {_API}/gate-results
    """,
    SHADOW: f"""
        POST {_API}/dataset/cases
        PATCH {_API}/dataset/cases/{{trace}}
        DELETE {_API}/dataset/cases/{{trace}}
        {_API}/shadow?release={{shadowed}}
        POST {_API}/shadow
        {_API}/shadow/traces.jsonl?release=next
    """,
    GATE | SUBMIT: f"""
        PATCH {_API}/releases/{{record}}
    """,
    SHARING: f"""
        POST {_API}/events/{{event}}/links
    """,
    TOKENS: """
        /api/v1/operator/token
    """,
    STAFF: """
        /admin/
        /admin/evaluations/
        /admin/jsi18n/
        /admin/autocomplete/?app_label=evaluations&model_name=agent&field_name=operator
        /admin/r/{agent_type}/{agent_id}/
        /admin/password_change/
        /admin/password_change/done/
        /admin/certification/review/decide/{agent_id}/{suite_id}/
        /admin/certification/review/replay/{event}/
        /admin/certification/review/cases/{event}/
    """,
    MANAGERS: """
        /admin/replays/campaign/adopt/{suite_id}/
        /admin/evaluations/suite/{unjudged_suite}/first-panel/
    """,
    frozenset({"administrator"}): """
        /admin/auth/user/{user}/password/
    """,
    frozenset({"monitor"}): """
        /metrics
    """,
}

# How these answer depends on the state of the workers, or of the visitor's own account.
_VARYING = """
    /readyz
    /admin/login/
    POST /admin/logout/
    /accounts/login/
    /accounts/login/code/confirm/
    /accounts/logout/
    /accounts/inactive/
    /accounts/signup/
    /accounts/reauthenticate/
    /accounts/reauthenticate/code/
    /accounts/reauthenticate/code/confirm/
    /accounts/email/
    /accounts/confirm-email/
    /accounts/confirm-email/{email_key}/
    /accounts/password/change/
    /accounts/password/set/
    /accounts/password/reset/
    /accounts/password/reset/done/
    /accounts/password/reset/key/{reset_key}/
    /accounts/password/reset/key/done/
    /accounts/2fa/
    /accounts/2fa/authenticate/
    /accounts/2fa/reauthenticate/
    /accounts/2fa/totp/activate/
    /accounts/2fa/totp/deactivate/
    /accounts/2fa/recovery-codes/
    /accounts/2fa/recovery-codes/generate/
    /accounts/2fa/recovery-codes/download/
"""


@dataclass(frozen=True)
class Route:
    address: str
    # None where the answer depends on more than who asks. It must still leak nothing.
    audience: frozenset | None
    method: str = "GET"
    opens: frozenset = frozenset()
    names_a_thing: bool = False


def routes(ids):
    for audience, lines in [*_TABLE.items(), (None, _VARYING)]:
        for line in filter(str.strip, lines.splitlines()):
            request, _, opens = line.partition(" + ")
            *method, address = request.format_map(ids).split()
            facts = {
                "opens": frozenset(opens.split()),
                "names_a_thing": "{" in request.split("?")[0],
            }
            yield Route(address, audience, *method, **facts)
