"""Monthly budgets. Everything here runs under the WORK lock."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import date
from decimal import Decimal

from django.db.models import F
from django.utils import timezone

from evaluations.agents.models import Operator
from evaluations.programme.models import Programme, Spend
from evaluations.work.calls import Usage


def this_month() -> date:
    return timezone.now().date().replace(day=1)


def record_spend(payer: Operator | None, usage: Usage) -> None:
    row, _ = Spend.objects.get_or_create(operator=payer, month=this_month())
    Spend.objects.filter(pk=row.pk).update(
        cost=F("cost") + usage.cost, unpriced_tokens=F("unpriced_tokens") + usage.unpriced_tokens
    )


class Budgets:
    """This month's limits, against what is spent and what calls in flight could still cost."""

    def __init__(self) -> None:
        self._programme = Programme.current()
        self._spent, self._committed = _Totals(), _Totals()
        for row in Spend.objects.filter(month=this_month()):
            usage = Usage(row.cost, row.unpriced_tokens)
            self._spent.add(row.operator_id, usage)
            self._committed.add(row.operator_id, usage)

    def reserve(self, payer_id: int | None, usage: Usage) -> None:
        self._committed.add(payer_id, usage)

    def has_room(self, payer: Operator | None, usage: Usage) -> bool:
        return not any(self._overruns(payer, usage, self._committed))

    def exhausted(self, payer: Operator | None, usage: Usage) -> str | None:
        """The limit that this would pass even if calls in flight cost nothing."""
        return next(self._overruns(payer, usage, self._spent), None)

    def _overruns(self, payer: Operator | None, usage: Usage, used: _Totals) -> Iterator[str]:
        settings = self._programme
        limits = [
            ("The programme's", used.all, settings.monthly_budget, settings.monthly_token_cap)
        ]
        if payer:
            dollars = _own_or(payer.monthly_budget, settings.operator_monthly_budget)
            tokens = _own_or(payer.monthly_token_cap, settings.operator_monthly_token_cap)
            limits.append((f"{payer}'s", used.by_payer[payer.pk], dollars, tokens))
        for whose, so_far, dollars, tokens in limits:
            if usage.cost and so_far.cost + usage.cost > dollars:
                yield (
                    f"{whose} monthly budget of ${dollars:,.2f} has no room: ${so_far.cost:,.2f} "
                    f"is spent, and the next calls could cost ${usage.cost:,.2f}."
                )
            if usage.unpriced_tokens and so_far.unpriced_tokens + usage.unpriced_tokens > tokens:
                yield (
                    f"{whose} monthly cap of {tokens:,} tokens for judges with no known price has "
                    f"no room: {so_far.unpriced_tokens:,} are used, and the next calls could take "
                    f"{usage.unpriced_tokens:,}."
                )


class _Totals:
    def __init__(self) -> None:
        self.all = Usage()
        self.by_payer: dict[int | None, Usage] = defaultdict(Usage)

    def add(self, payer_id: int | None, usage: Usage) -> None:
        self.all += usage
        self.by_payer[payer_id] += usage


def _own_or[Limit: (int, Decimal)](own: Limit | None, default: Limit) -> Limit:
    return default if own is None else own
