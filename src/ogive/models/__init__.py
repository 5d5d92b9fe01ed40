"""The models: each joins a design, a solver and its reports."""
