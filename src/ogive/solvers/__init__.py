"""The estimation methods, which know nothing of formulas or frames."""
