"""Single-cell references: fetch an atlas, fit a small model to it, and draw cells from either."""
