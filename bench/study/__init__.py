"""From a study, as a user writes it, to a checked list of runs."""
