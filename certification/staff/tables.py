"""The tables that staff work with: what each is called, and what it is for."""

from dataclasses import dataclass

from django.db.models import Model
from django.utils.text import capfirst


@dataclass(frozen=True, slots=True)
class Table:
    name: str
    purpose: str = ""
    is_one_row: bool = False


# By the job that they serve, and then by model. The front page lists the rest as records.
JOBS = {
    "Certify agents": {
        "Review": Table(
            "Renewal queue",
            "A review opens when a score earns a certificate or changes its tier, when an agent "
            "has a new version, and before a certificate expires.",
        ),
        "Certificate": Table("Certificates", "Open one to renew it, change its tier or revoke it."),
        "Decision": Table("Decisions", "Each is public, with its reason, and never changes."),
        "Event": Table("Scores and replays", "Open one to read its cases or have it replayed."),
    },
    "Answer operators and buyers": {
        "Operator": Table(
            "Operators", "One that signs up can submit nothing until you approve it."
        ),
        "Agent": Table("Agents", "Operators add their own. Give one an operator to hand it over."),
        "BuyerRequest": Table(
            "Buyers' requests", "For a replay past the budget, or for fresh evidence."
        ),
        "AllowedHost": Table(
            "Allowed hosts", "An agent's endpoint must be public and use https, unless it is here."
        ),
        "Erasure": Table("Erasures", "Add one to erase leaked or personal text. Scores stay."),
    },
    "Define what is measured": {
        "Suite": Table("Suites", "Cases and a rubric. Open one to change its cases or its panel."),
        "Rubric": Table("Rubrics", "Weighted dimensions, each scored by judges or by a check."),
        "Judge": Table("Judges", "A model with its prompt and settings. Panels seat them."),
        "Panel": Table("Panels", "Judges that score together. A suite adopts one at a time."),
    },
    "Watch the judges": {
        "Campaign": Table(
            "Replay campaigns", "One starts when you preview or adopt a panel on a suite's page."
        ),
        "Drift": Table(
            "Drift", "How far scores moved when a second panel judged the same evidence."
        ),
        "Withdrawal": Table(
            "Withdrawn judges", "Add one to retire a judge, or to mark it compromised."
        ),
        "Flag": Table(
            "Integrity flags", "Verdicts that a compromised judge touched. A replay corrects each."
        ),
        "CanaryRound": Table(
            "Canary rounds",
            "A few answers are judged again on a schedule, to catch a provider that changes what "
            "it serves.",
        ),
        "StaffScore": Table(
            "Calibration", "Score some answers yourself, to see how far each judge agrees."
        ),
        "Import": Table(
            "Imported scores",
            "Past scores from a file. They feed drift estimates, and never count.",
        ),
    },
    "Keep work moving": {
        "Job": Table("Runs", "Open one to see why it is where it is, or to pause or resume it."),
        "Spend": Table("Spend", "US dollars by month, for each operator and for the programme."),
        "JudgeProfile": Table(
            "Judges' keys and prices", "These are in no hash, so a change makes no new judge."
        ),
        "Lane": Table("Rate limits", "For each judge and provider, across all workers."),
        "Mail": Table("Mail", "Notices to operators, buyers and staff. One that fails is retried."),
    },
    "Set the rules": {
        "Programme": Table("Settings and budgets", is_one_row=True),
        "RequestSettings": Table("Limits on requests", is_one_row=True),
        "DriftSettings": Table("Drift settings", is_one_row=True),
        "Tier": Table("Tiers", "A certificate keeps the terms that it was granted on."),
        "PolicyVersion": Table("Disclosure policy", "Add a version to publish new wording."),
        "User": Table("Accounts", "Add staff here. Operators sign themselves up."),
    },
}
_BY_MODEL = {model: table for tables in JOBS.values() for model, table in tables.items()}


def table_of(model: type[Model]) -> Table:
    return _BY_MODEL.get(model.__name__) or Table(str(capfirst(model._meta.verbose_name_plural)))
