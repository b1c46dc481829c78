"""Records which files, programs and variables a step really used.

While a step runs, `witness` (inside each Python process) and `tracer` (outside, for code that is
not ours) write a `journal`; these need only the standard library. `footprint` and `recording` then
turn the journal into a `Usage`, which `freshness` compares with the machine as it is later.

A step depends on the files that it read, the folders that it listed, the files that it looked for
and did not find, the variables that `variables` chooses, and the version of Python. Of a file that
it only looked at, the size and the two ends count. What it wrote does not count, nor do the
operating system's libraries. Only a hash of each variable's value is stored. A step that talks to a
server, or starts a container or a setuid program, cannot be checked and is always repeated.
"""
