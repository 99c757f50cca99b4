"""Whatever the log names by digest must still have that digest."""

from collections.abc import Iterator
from compression import zstd

from django.db.models import Exists, OuterRef

from certification.proofs.models import ErasedText
from evaluations.events.models import Parameters
from evaluations.evidence.models import Evidence
from evaluations.ledger import canonical
from evaluations.ledger.models import Blob
from evaluations.scoring.models import Judge, Panel, Rubric, SuiteVersion

# Small, because one blob can hold a long conversation.
BLOB_BATCH = 100


def check_definitions() -> Iterator[str]:
    for model in (Rubric, Judge, Panel, Parameters):
        for pk, digest, body in model.objects.values_list("pk", "digest", "body").iterator():
            if canonical.sha256(bytes(body)) != digest:
                yield f"{model.__name__} {pk} ({digest[:12]}) does not match its digest."
    for panel in Panel.objects.iterator():
        if sorted(panel.judges.values_list("digest", flat=True)) != list(panel.spec.judges):
            yield f"Panel {panel} does not seat the judges that it names."


def check_evidence() -> Iterator[str]:
    """Imported scores are left out: they came with digests, and no text."""
    with_text = Evidence.objects.exclude(provenance=Evidence.Provenance.IMPORTED)
    answered = SuiteVersion.objects.filter(Exists(with_text.filter(suite_version=OuterRef("pk"))))
    for version in answered.select_related("rubric", "suite").iterator():
        cases = dict(version.cases.values_list("key", "content__digest"))
        digest = canonical.digest({"rubric": version.rubric.digest, "cases": cases})
        if (digest, len(cases)) != (version.digest, version.case_count):
            yield f"Suite {version} does not have the cases and rubric that it was recorded with."
    for evidence in with_text.select_related("suite_version").iterator():
        trajectories = dict(evidence.transcripts.values_list("case__key", "content__digest"))
        document = {"suite": evidence.suite_version.digest, "trajectories": trajectories}
        if canonical.digest(document) != evidence.digest:
            yield f"{evidence} does not have the transcripts that it was submitted with."


def check_blobs() -> Iterator[str]:
    blobs = Blob.objects.annotate(logged=Exists(ErasedText.objects.filter(blob=OuterRef("pk"))))
    rows = blobs.values_list("pk", "digest", "body", "logged")
    for pk, digest, body, is_erasure_logged in rows.iterator(BLOB_BATCH):
        name = f"Blob {pk} ({digest[:12]})"
        if body is None and not is_erasure_logged:
            yield f"{name} has been emptied, and the log has no erasure of it."
        elif body is not None and is_erasure_logged:
            yield f"{name} was erased, and holds text again."
        elif body is not None and _digest(body) != digest:
            yield f"{name} has been changed: its text does not match its digest."


def _digest(body: bytes | memoryview) -> str | None:
    try:
        return canonical.sha256(zstd.decompress(body))
    except zstd.ZstdError, TypeError:
        return None
