"""How each judge behaves: beside its panel, over time and against staff."""
