"""Single-cell references: fit a small model to an atlas, and draw cells from either.

The shipped `lung.npz` was fitted to the lung cells that come with the `popv` package 0.4.0, by
`tissuebench reference fit lung_10x_merged.h5ad --exclude Other --credit "..." --out
simulators/reference/lung.npz`.
"""
