"""The error for a problem that a user can fix."""


class SimulationError(ValueError):
    """Unusable settings or input, described in one line."""
