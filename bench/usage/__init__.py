"""What a step really used, and whether that is still there as it was.

While a step runs, `witness` (inside each Python process) and `tracer` (outside, for code that is
not ours) write a `journal`; these need only the standard library. `footprint` and `recording` turn
it into a `Usage`. `changes` compares that with the machine as it is now, and `version` with others.
"""
