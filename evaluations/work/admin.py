from django.contrib import admin
from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.html import format_html_join

from evaluations.ledger.admin import EVERYWHERE, HistoryAdmin, Permanent, ReadOnlyAdmin
from evaluations.work import jobs
from evaluations.work.calls import Cause
from evaluations.work.explanations import explain
from evaluations.work.models import Chunk, Job, Lane, Lapse


@admin.register(Job)
class JobAdmin(ReadOnlyAdmin):
    list_display = ["__str__", "about", "condition", "progress", "created_at"]
    list_filter = ["state", "pause_cause"]
    search_fields = ["run__evidence__agent__slug", "capture__agent__slug", "payer__name"]
    fields = ["about", "state", "explanation", "progress", "spent", "payer", "created_at"]
    actions = ["pause", "resume"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Job]:
        return Job.objects.prefetch_related(
            "run__evidence__agent",
            "run__evidence__suite_version__suite",
            "run__panel",
            "capture__agent",
            "capture__suite_version__suite",
            "payer",
        )

    def about(self, job: Job) -> str:
        if hasattr(job, "capture"):
            return f"Asking the endpoint of {job.capture.agent}, on {job.capture.suite_version}"
        if not hasattr(job, "run"):
            return f"Work on the traces of {job.payer or 'an agent with no operator'}"
        evidence, kind = job.run.evidence, "Replay of " if job.run.replay_of_id else ""
        return f"{kind}{evidence.agent} on {evidence.suite_version}, by {job.run.panel}"

    @admin.display(description="state", ordering="state")
    def condition(self, job: Job) -> str:
        return (
            f"Paused. {job.pause_message}" if job.state == Job.State.PAUSED else job.state.title()
        )

    def progress(self, job: Job) -> str:
        return f"{job.calls_done:,} of {job.calls:,} calls"

    def spent(self, job: Job) -> str:
        unpriced = f" and {job.unpriced_tokens:,} unpriced tokens" if job.unpriced_tokens else ""
        return f"${job.cost:,.2f}{unpriced}"

    def explanation(self, job: Job) -> str:
        return format_html_join("", "<p>{}</p>", ([sentence] for sentence in explain(job)))

    @admin.action(description="Pause", permissions=["steer"], location=EVERYWHERE)
    @transaction.atomic
    def pause(self, request: HttpRequest, selected: QuerySet[Job]) -> None:
        chosen = Job.objects.filter(pk__in=list(selected.values_list("pk", flat=True)))
        # One that paused itself would otherwise start again by itself.
        jobs.resume(chosen.exclude(pause_cause=Cause.STAFF))
        paused = jobs.pause(chosen, Cause.STAFF, "Staff paused this run.")
        self.message_user(request, f"Paused {paused}. Calls already made are kept.")

    @admin.action(description="Resume", permissions=["steer"], location=EVERYWHERE)
    def resume(self, request: HttpRequest, selected: QuerySet[Job]) -> None:
        self.message_user(request, f"Resumed {jobs.resume(selected)}.")
        jobs.wake_workers()

    def has_steer_permission(self, request: HttpRequest) -> bool:
        return request.user.has_perm("evaluations.change_job")


@admin.register(Chunk)
class ChunkAdmin(ReadOnlyAdmin):
    list_display = ["__str__", "lane", "size", "leased_until"]
    list_select_related = ["lane"]


@admin.register(Lapse)
class LapseAdmin(ReadOnlyAdmin):
    list_display = ["job", "month", "calls", "cost", "unpriced_tokens"]
    list_select_related = ["job"]


@admin.register(Lane)
class LaneAdmin(Permanent, HistoryAdmin):
    list_display = ["name", "concurrency", "per_minute"]
    readonly_fields = ["name", "parent"]
    ordering = ["name"]
    search_fields = ["name"]
