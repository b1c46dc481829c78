"""What a step really used, and whether that is still there as it was.

While a step runs, `witness` (inside each Python process) and `tracer` (outside, for code that is
not ours) write a `journal`. `recording` turns it into a `Usage`, and `changes` compares that with
the machine as it is now. The first three need only the standard library of Python 3.9.
"""
