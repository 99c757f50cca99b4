"""Programme settings, budgets and spend."""
