"""Studies, datasets, workers, scores and reports."""
