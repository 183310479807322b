# shellcheck shell=bash disable=SC2154 # ./dev sets root, build and demo.
# Part of ./dev: refreshes tests/recordings/. New recordings gather in a folder of their own, so that a
# failure changes nothing and a success leaves no obsolete file.

require_recordings_in() {
  [[ -d $1 && -n $(find "$1" -type f -print -quit) ]] ||
    die "there are no new recordings; tests/recordings/ is unchanged"
}

replace_recordings() {
  local fresh=$1 previous=$build/recordings.previous
  if [[ -d $root/tests/recordings ]]; then
    rm -rf "$previous"
    mv "$root/tests/recordings" "$previous"
    say "the previous recordings are now in $previous"
  fi
  mv "$fresh" "$root/tests/recordings"
  say "tests/recordings/ holds $(find "$root/tests/recordings" -type f | wc -l) files"
}

record_here() {
  local fresh=$1/recordings
  configure
  cmake --build "$build"
  mkdir "$fresh"
  export WARPDIFF_GPU=record WARPDIFF_RECORDINGS=$fresh
  run_ctest -L '^gpu$' || die "tests failed; tests/recordings/ is unchanged"
  "$demo" >/dev/null || die "the demo failed; tests/recordings/ is unchanged"
  require_recordings_in "$fresh"
  replace_recordings "$fresh"
}

take_in_archive() {
  local staging=$1 archive=$2
  [[ -f $archive ]] || die "there is no file $archive"
  tar -x --no-same-owner -C "$staging" -f "$(realpath -- "$archive")" ||
    die "$archive is not a whole tar archive; tests/recordings/ is unchanged"
  [[ -z $(find "$staging" ! -type f ! -type d -print -quit) ]] ||
    die "$archive holds links or devices, so bundle/run did not make it; tests/recordings/ is unchanged"
  require_recordings_in "$staging/recordings"

  if [[ ! -e $staging/complete && -d $root/tests/recordings ]]; then
    say "$archive is from a partial or failed run, so the recordings that it lacks are kept"
    mv "$staging/recordings" "$staging/new"
    cp -R "$root/tests/recordings" "$staging/recordings"
    cp -R "$staging/new/." "$staging/recordings"
  fi
  replace_recordings "$staging/recordings"
}

command_record() {
  local staging=$build/recordings.new
  rm -rf "$staging"
  mkdir -p "$staging"
  if (($# == 0)); then
    record_here "$staging"
  else
    take_in_archive "$staging" "$1"
  fi
  rm -rf "$staging"
}
