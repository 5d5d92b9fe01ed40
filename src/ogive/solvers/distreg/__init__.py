"""Maximum likelihood with a formula for each parameter of a distribution."""
