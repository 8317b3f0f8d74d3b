#!/bin/sh
# Usage: run.sh PROGRAM SECONDS
#
# Runs one fuzzer. Its corpus, its log and any input that fails are kept beside it.
# Leaks are looked for once, at its exit.
set -eu

program=$1
mkdir -p "$program.corpus"
if "$program" "--seeds=$program.corpus" "-artifact_prefix=$program." "-max_total_time=$2" \
    -max_len=4096 -timeout=120 -detect_leaks=0 -len_control=10 \
    "$program.corpus" >"$program.log" 2>&1; then
    echo "$program: $(grep -a 'DONE ' "$program.log")"
else
    tail -n 100 "$program.log"
    exit 1
fi
