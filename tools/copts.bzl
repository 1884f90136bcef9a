"""Compiler options that several packages share."""

# For code whose speed does not matter. Optimising it would take longer than all its runs.
UNOPTIMISED = ["-O0", "-U_FORTIFY_SOURCE"]
