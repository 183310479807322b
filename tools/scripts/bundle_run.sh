#!/usr/bin/env bash
# Runs warpdiff's GPU tests from a bundle. `./dev bundle` installs this script as bundle/run.
# It needs bash, tar, the NVIDIA driver, and C and C++ libraries no older than the build machine's.
set -euo pipefail

recordings=
bundle=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd -P)
logs=${WARPDIFF_LOGS:-$bundle/logs}
at_once=${WARPDIFF_JOBS:-$((($(nproc) + 1) / 2))}
seconds_per_program=${WARPDIFF_PROGRAM_SECONDS:-1500}

usage() {
  cat <<'TEXT'
usage: run test [PATTERN]            Run the programs against this machine's GPU: all, or those
                                     whose name matches the regular expression.
       run record ARCHIVE [PATTERN]  Also store what the GPU did, for `./dev record ARCHIVE`.
       run replay [PATTERN]          Run them against the bundled recordings. Needs no GPU.
       run demo                      Show the demo.
       run exec COMMAND...           Run a command with `warpdiff` on the PATH. $WARPDIFF_BUNDLE is
                                     the unpacked bundle, which is laid out as build/ is.

WARPDIFF_LOGS is the folder for each program's output (default: logs/ beside this script).
WARPDIFF_JOBS is how many programs run at a time (default: half the cores).
WARPDIFF_PROGRAM_SECONDS is how long each may take (default: 1500).
TEXT
}

die() {
  printf 'run: %s\n' "$*" >&2
  exit 2
}

unpack() {
  work=$(mktemp -d)
  trap 'rm -rf "$work"' EXIT
  LD_LIBRARY_PATH=$bundle/unpack "$bundle/unpack/zstd" -d -c --long=30 "$bundle/payload.tar.zst" |
    tar -x --no-same-owner -C "$work"
}

# Only what needs them gets the bundled libraries, which the system's tools may not work with.
with_libraries() {
  WARPDIFF_SOURCES=$work/sources LD_LIBRARY_PATH=$work/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} "$@"
}

start() {
  WARPDIFF_RECORDINGS=${recordings:-$work/recordings} \
    with_libraries timeout --foreground "$seconds_per_program" "$work/$1"
}

log_of() {
  echo "$logs/${1//\//-}.log"
}

run_program() {
  local began=$SECONDS
  if start "$1" >"$(log_of "$1")" 2>&1 </dev/null; then
    touch "$work/$1.passed"
    echo "ok      $1 ($((SECONDS - began)) s)"
  else
    echo "FAILED  $1 (exit status $?, $((SECONDS - began)) s)"
  fi
}

# A log without the cases that passed or were skipped.
show_failures() {
  printf '\n==== %s\n' "$1"
  awk '/^\[ RUN      \]/ { printf "%s", held; held = "" }
       { held = held $0 "\n" }
       /^\[ +(OK|SKIPPED) \]/ { held = "" }
       END { printf "%s", held }' "$1"
}

count_cases() {
  grep -acE "^\[ +$1 +\] .* \([0-9]+ ms\)$" "$2" || true
}

gpu_name() {
  if [[ $WARPDIFF_GPU == replay ]]; then
    echo "recordings"
  elif ! nvidia-smi --query-gpu=name,driver_version --format=csv,noheader 2>/dev/null; then
    echo "a GPU that nvidia-smi does not name"
  fi
}

# Counts GoogleTest cases. A program that fails outside any case counts as one failure.
summarise() {
  local program log failures passed=0 failed=0 skipped=0
  for program in "$@"; do
    log=$(log_of "$program")
    failures=$(count_cases FAILED "$log")
    if [[ ! -e $work/$program.passed ]]; then
      show_failures "$log"
      failed=$((failed + (failures > 0 ? failures : 1)))
    fi
    passed=$((passed + $(count_cases OK "$log")))
    skipped=$((skipped + $(count_cases SKIPPED "$log")))
  done
  printf '\nlogs are in %s\n' "$logs"
  echo "$passed passed, $failed failed, $skipped skipped in $# programs, on $(gpu_name)"
  ((failed == 0))
}

run_programs() {
  local pattern=$1 program programs
  mapfile -t programs < <(grep -E -- "$pattern" "$work/programs.txt")
  ((${#programs[@]} > 0)) || die "no program's name matches \"$pattern\""
  [[ $at_once =~ ^[1-9][0-9]*$ ]] || die "WARPDIFF_JOBS is \"$at_once\", but must be 1 or more"
  mkdir -p "$logs" || die "cannot make $logs; set WARPDIFF_LOGS to another folder"
  for program in "${programs[@]}"; do
    while (($(jobs -rp | wc -l) >= at_once)); do
      wait -n || true
    done
    run_program "$program" &
  done
  wait
  summarise "${programs[@]}"
}

# The archive holds recordings/ and, only if all programs ran and passed, a file named `complete`.
record() {
  local archive=$1 pattern=$2 recordings=$work/fresh/recordings status=0
  touch -- "$archive" || die "cannot write $archive"
  mkdir -p "$recordings"
  if ! run_programs "$pattern"; then
    status=1
  elif [[ -z $pattern ]]; then
    touch "$work/fresh/complete"
  fi
  tar -c -C "$work/fresh" . >"$archive"
  echo "wrote $(find "$recordings" -type f | wc -l) recordings to $archive"
  return "$status"
}

case "${1:-}:$#" in
  test:[12])
    unpack
    WARPDIFF_GPU=require run_programs "${2:-}"
    ;;
  replay:[12])
    unpack
    WARPDIFF_GPU=replay run_programs "${2:-}"
    ;;
  record:[23])
    unpack
    WARPDIFF_GPU=record record "$2" "${3:-}"
    ;;
  demo:1)
    unpack
    start examples/demo
    ;;
  exec:[2-9] | exec:??*)
    unpack
    WARPDIFF_BUNDLE=$work PATH=$work/bin:$PATH with_libraries "${@:2}"
    ;;
  *)
    usage >&2
    exit 2
    ;;
esac
