"""An agent's private dataset, and what came of playing candidates against it."""
