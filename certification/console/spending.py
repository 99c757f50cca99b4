from dataclasses import dataclass
from datetime import date
from decimal import Decimal

from evaluations.agents.models import Operator
from evaluations.programme.budgets import this_month
from evaluations.programme.models import Programme, Spend


@dataclass(frozen=True, slots=True)
class Spending:
    month: date
    cost: Decimal
    budget: Decimal
    unpriced_tokens: int
    token_cap: int


def spending(operator: Operator) -> Spending:
    programme, month = Programme.current(), this_month()
    spent = operator.spend.filter(month=month).first() or Spend()
    budget, cap = operator.monthly_budget, operator.monthly_token_cap
    return Spending(
        month=month,
        cost=Decimal(spent.cost),
        budget=programme.operator_monthly_budget if budget is None else budget,
        unpriced_tokens=spent.unpriced_tokens,
        token_cap=programme.operator_monthly_token_cap if cap is None else cap,
    )
