from django.contrib import admin

from evaluations.evidence.models import Evidence, Transcript
from evaluations.ledger.admin import ReadOnlyAdmin, blob_text


@admin.register(Evidence)
class EvidenceAdmin(ReadOnlyAdmin):
    evidence_path = ""
    list_display = [
        "__str__",
        "agent",
        "agent_version",
        "suite_version",
        "provenance",
        "submitted_at",
    ]
    list_select_related = ["agent", "agent_version", "suite_version__suite"]
    list_filter = ["provenance"]
    search_fields = ["agent__slug", "=digest"]


@admin.register(Transcript)
class TranscriptAdmin(ReadOnlyAdmin):
    evidence_path = "evidence__"
    list_display = ["id", "evidence", "case", "is_silent"]
    list_select_related = ["evidence", "case"]
    fields = ["evidence", "case", "is_silent", "question", "conversation", "annexed"]

    @admin.display(description="input and reference")
    def question(self, transcript: Transcript) -> str:
        return blob_text(transcript.case.content)

    def conversation(self, transcript: Transcript) -> str:
        return blob_text(transcript.content)

    def annexed(self, transcript: Transcript) -> str:
        return blob_text(transcript.annex)
