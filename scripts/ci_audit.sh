#!/bin/sh
# An audit for a CI job: it fails unless the released checkpoint restores into the model that the present code builds.
#
# usage: ci_audit.sh CHECKPOINT MODEL [REPORT_FOLDER]
#
# MODEL is anything that the present code saved, trained or not. Accepted findings go in the file that
# CKPTSCOPE_IGNORE names, by default .ckptscope-ignore, which need not exist.
# Exit status: 0 passed; 1 a warning or an error was found; 2 a check could not be done.
set -u

if [ $# -lt 2 ]; then
    echo "usage: $0 CHECKPOINT MODEL [REPORT_FOLDER]" >&2
    exit 2
fi
checkpoint=$1
model=$2
reports=${3:-reports}
accepted=${CKPTSCOPE_IGNORE:-.ckptscope-ignore}
worst=0

# Every check runs, so that one job shows all that is wrong.
check() {
    if [ -f "$accepted" ]; then
        set -- "$@" --ignore "$accepted"
    fi
    ckptscope "$@" --junit "$reports/$1.xml"
    status=$?
    if [ "$status" -gt "$worst" ]; then
        worst=$status
    fi
}

check verify "$checkpoint"
check audit "$checkpoint" --against "$model" --fail-on warning
exit "$worst"
