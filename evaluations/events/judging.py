"""The job of judging: one call for each judge and case, saved as a judgment."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from evaluations.events.models import Judgment, Parameters, Run
from evaluations.events.recording import record_run
from evaluations.ledger import canonical
from evaluations.ledger.models import Blob
from evaluations.scoring import client
from evaluations.scoring.models import Judge
from evaluations.scoring.specs import RubricSpec
from evaluations.work.calls import Call, Context
from evaluations.work.models import Chunk, Job


@dataclass(frozen=True, slots=True)
class _Judged:
    judge_id: int
    case_id: int
    owner_id: int | None
    answer: client.Answer


def seat(judge: Judge, rubric: RubricSpec) -> client.BuiltInJudge | client.ModelJudge:
    if judge.spec.is_built_in:
        return client.BuiltInJudge(judge.spec, rubric)
    profile = judge.profile
    access = client.Access(profile.api_key_env, profile.timeout, profile.prices)
    return client.ModelJudge(judge.name, judge.spec, rubric, access)


class Judging:
    """A chunk's items are pairs of a judge's row id and a case's own id."""

    kind = "judging"

    def calls(self, job: Job, chunks: Sequence[Chunk]) -> list[list[Call]]:
        runs = Run.objects.select_related("evidence__agent", "evidence__suite_version__rubric")
        evidence = runs.get(job=job).evidence
        items = [item for chunk in chunks for item in chunk.items]
        judges = Judge.objects.filter(pk__in={judge_id for judge_id, _ in items})
        seats = {
            judge.pk: seat(judge, evidence.suite_version.rubric.spec)
            for judge in judges.select_related("profile")
        }
        transcripts = evidence.transcripts.with_text().filter(
            case__version=evidence.suite_version, case__key__in={case for _, case in items}
        )
        exhibits = {
            t.case.key: (t.case_id, client.Exhibit(t.case.case, t.trajectory)) for t in transcripts
        }

        async def judge_case(judge_id: int, case: str, context: Context) -> _Judged:
            case_id, exhibit = exhibits[case]
            answer = await seats[judge_id].judge(exhibit, context)
            return _Judged(judge_id, case_id, evidence.agent.operator_id, answer)

        return [[partial(judge_case, *item) for item in chunk.items] for chunk in chunks]

    def save(self, job: Job, results: Sequence[_Judged]) -> None:
        sent = {result.judge_id: result.answer.parameters for result in results}
        parameters = {judge_id: _stored(values) for judge_id, values in sent.items()}
        replies = Blob.objects.bulk_create(
            Blob.salted({"text": result.answer.reply.text}, owner_id=result.owner_id)
            for result in results
        )
        Judgment.objects.bulk_create(
            Judgment(
                run_id=job.pk,
                case_id=result.case_id,
                judge_id=result.judge_id,
                status=result.answer.reply.status,
                detail=result.answer.reply.detail,
                scores=result.answer.reply.scores,
                reply=reply,
                parameters=parameters[result.judge_id],
                served_model=result.answer.served_model,
                fingerprint=result.answer.fingerprint,
                input_tokens=result.answer.input_tokens,
                output_tokens=result.answer.output_tokens,
                cost=result.answer.cost,
                latency_ms=result.answer.latency_ms,
                attempts=result.answer.attempts,
            )
            for result, reply in zip(results, replies, strict=True)
        )

    def finish(self, job: Job) -> None:
        record_run(job.run)


def _stored(values: object) -> Parameters:
    body = canonical.encode(values)
    return Parameters.objects.get_or_create(digest=canonical.sha256(body), defaults={"body": body})[
        0
    ]
