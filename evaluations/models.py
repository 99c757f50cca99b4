"""Django looks for models here. Each topic keeps its own."""

import evaluations.agents.models
import evaluations.events.models
import evaluations.evidence.models
import evaluations.ledger.models
import evaluations.programme.models
import evaluations.scoring.models
import evaluations.work.models  # noqa: F401
