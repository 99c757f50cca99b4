from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from simple_history.admin import SimpleHistoryAdmin

from evaluations.ledger.admin import Permanent, ReadOnlyAdmin
from evaluations.work import jobs
from evaluations.work.models import Chunk, Job, Lane


@admin.register(Job)
class JobAdmin(ReadOnlyAdmin):
    list_display = ["__str__", "state", "progress", "payer", "cost", "pause_message", "created_at"]
    list_select_related = ["payer"]
    list_filter = ["state", "kind"]
    actions = ["resume"]

    def progress(self, job: Job) -> str:
        return f"{job.calls_done:,} of {job.calls:,} calls"

    @admin.action(description="Resume the selected jobs", permissions=["resume"])
    def resume(self, request: HttpRequest, selected: QuerySet[Job]) -> None:
        self.message_user(request, f"Resumed {jobs.resume(selected)}.")
        jobs.wake_workers()

    def has_resume_permission(self, request: HttpRequest) -> bool:
        return request.user.has_perm("evaluations.change_job")


@admin.register(Chunk)
class ChunkAdmin(ReadOnlyAdmin):
    list_display = ["__str__", "lane", "size", "leased_until"]
    list_select_related = ["lane"]


@admin.register(Lane)
class LaneAdmin(Permanent, SimpleHistoryAdmin):
    list_display = ["name", "concurrency", "per_minute"]
    readonly_fields = ["name", "parent"]
    ordering = ["name"]
