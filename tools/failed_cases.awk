# Prints "FAILED: CASE: FILE:LINE" once for each check that has failed in one Catch2 log.

# A case's name stands between two rules, with those of its sections. Bazel's own rule is shorter.
/^-+$/ && length($0) == 79 {
  in_name = !in_name
  if (in_name) name = ""
  next
}
in_name { name = name " " $0 }

/^[^ ]+:[0-9]+: FAILED:$/ {
  sub(/:$/, "", $1)
  if (!seen[name, $1]++) print "FAILED:" name ": " $1
}
