from django.contrib import admin

from evaluations.ledger.admin import HistoryAdmin, Permanent, ReadOnlyAdmin
from evaluations.programme.models import Mail, Programme, Spend


@admin.register(Programme)
class ProgrammeAdmin(Permanent, HistoryAdmin):
    fieldsets = [
        (None, {"fields": ["name"]}),
        (
            "Monthly budgets",
            {
                "fields": [
                    "monthly_budget",
                    "monthly_token_cap",
                    "operator_monthly_budget",
                    "operator_monthly_token_cap",
                ]
            },
        ),
        (
            "Scores and attempts",
            {
                "fields": [
                    "min_coverage_percent",
                    "attempt_window_days",
                    "submissions_per_window",
                    "replays_per_window",
                ]
            },
        ),
        (
            "Certificates",
            {
                "description": "Certificates and reviews that exist keep their dates.",
                "fields": [
                    "certificate_months",
                    "renewal_notice_days",
                    "review_days",
                    "max_judging_age_days",
                    "max_evidence_age_months",
                ],
            },
        ),
    ]


@admin.register(Mail)
class MailAdmin(ReadOnlyAdmin):
    list_display = ["subject", "to", "queued_at", "sent_at", "attempts"]
    exclude = ["body", "key"]


@admin.register(Spend)
class SpendAdmin(ReadOnlyAdmin):
    list_display = ["month", "operator", "cost", "unpriced_tokens"]
    list_select_related = ["operator"]
    ordering = ["-month", "-cost"]
