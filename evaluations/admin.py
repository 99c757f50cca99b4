"""Django looks for admin classes here. Each topic keeps its own."""

import evaluations.agents.admin
import evaluations.events.admin
import evaluations.evidence.admin
import evaluations.ledger.admin
import evaluations.programme.admin
import evaluations.scoring.admin
import evaluations.work.admin  # noqa: F401
