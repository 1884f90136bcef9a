# Prints "PASSED FAILED SKIPPED" for one test log. `verdict` is Bazel's status for that test.

# Catch2 2 cannot skip. A case that does not apply prints one such line and returns, and so passes.
/^SKIPPED: / { skipped++ }

# All tests passed (7 assertions in 3 test cases)
/^All tests passed \(/ { passed = $7 }

# test cases: 3 | 2 passed | 1 failed
/^test cases: / {
  parts = split($0, part, "|")
  for (i = 2; i <= parts; i++) {
    if (part[i] ~ /failed *$/) failed += part[i]
    else passed += part[i]
  }
}

/^No tests ran/ { empty = 1 }

END {
  # A time-out or a sanitizer's report fails the binary without failing any case.
  if (verdict != "PASSED" && failed == 0) failed = 1
  # A test that does not use Catch2 is one case.
  if (passed + failed == 0 && !empty) passed = 1
  if (skipped > passed) skipped = passed
  print passed - skipped, failed + 0, skipped + 0
}
