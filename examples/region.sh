#!/bin/sh
# Stands in for a web service: prints the region of a state as JSON, or fails.
case $1 in
NY) echo '{"region": "Northeast"}' ;;
CA) echo '{"region": "West"}' ;;
TX) echo '{"region": "South"}' ;;
*) echo "there is no state $1" >&2 && exit 64 ;;
esac
