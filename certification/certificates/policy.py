"""The Replay Disclosure Policy. Staff publish new versions; old ones stay readable."""

from typing import Any

from certification.certificates.models import PolicyVersion
from evaluations.ledger import log
from evaluations.ledger.locks import Lock, locked

FIRST_CLAUSES = [
    {
        "title": "Every score says where it came from",
        "text": "Wherever we show a score, we give or link the event behind it, the time it was "
        "recorded, the hash of the panel that judged it, and whether it is an original or a "
        "replay.",
    },
    {
        "title": "The record does not change",
        "text": "Once recorded, an event is never edited or removed. The database refuses both.",
    },
    {
        "title": "A replay stands beside its original",
        "text": "A replay has judges score the same evidence again. It names the original and "
        "its verdict, and gives its own panel and verdict, the difference, and the reason. It "
        "lists how the panels differ in model, prompt, sampling, trimming and the model really "
        "served, and any judge that was retired and replaced. Deals already made stay governed "
        "by the verdict of their time.",
    },
    {
        "title": "One rule picks the current score",
        "text": "Among an agent's conclusive, official events on a suite, we take the evidence "
        "submitted last, and then the latest event on that evidence. A replay of older evidence "
        "never displaces newer evidence, and a replay under a panel that the suite has left does "
        "not count. You can ask what the score was at any past moment, and that answer will "
        "never change. Every answer says which of these two views it gives.",
    },
    {
        "title": "A certificate stays on the record",
        "text": "A certificate names the one event that earned it. If a later verdict falls in "
        "another tier, we open a review and say so. We do not rewrite the certificate.",
    },
    {
        "title": "This policy is public",
        "text": "Every version stays readable here, and each certificate links to the version "
        "under which it was issued.",
    },
]


@locked(Lock.LOG)
def publish_policy(clauses: list[dict[str, str]]) -> PolicyVersion:
    policy = PolicyVersion(number=PolicyVersion.objects.count() + 1, clauses=clauses)
    policy.leaf = log.append("policy", leaf_content(policy))
    policy.recorded_at = policy.leaf.recorded_at
    policy.save(force_insert=True)
    return policy


def leaf_content(policy: PolicyVersion) -> dict[str, Any]:
    return {"version": policy.number, "clauses": policy.clauses}
