"""The report's figures. Each module yields `Plot`s for what the study supports, or none."""
