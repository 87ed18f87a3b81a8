#!/bin/sh
# The published two-pass recipe: a slow burn-in, then the main pass from where it ended.
#
#     scripts/burn_in.sh GRAPH OUTPUT [more poincare flags, for both passes]
set -eu

if [ $# -lt 2 ]; then
    echo "Usage: $0 GRAPH OUTPUT [more poincare flags]" >&2
    exit 2
fi
graph=$1
output=$2
shift 2
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
trap 'exit 130' INT TERM

poincare -graph "$graph" -number-negatives 2 -epochs 40 -start-lr 0.005 -end-lr 0.005 \
    -distribution-power 1 "$@" -output-vectors "$scratch/burn-in"
poincare -graph "$graph" -number-negatives 20 -epochs 500 -start-lr 0.5 -end-lr 0.5 \
    -distribution-power 0 "$@" -input-vectors "$scratch/burn-in" -output-vectors "$output"
