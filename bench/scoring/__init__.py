"""From predictions to scores: shared clusterers, one scale, and the metrics."""
