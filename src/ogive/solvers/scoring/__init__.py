"""Maximum likelihood for generalised linear models, as passes over blocks. `solve` leads in."""
