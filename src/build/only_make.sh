#!/usr/bin/env bash
# The shell of make's dry run. Even `make -n` runs each recipe line that calls make, with all else that the line holds.
# This runs only what leads to the sub-make: with extdebug, bash skips each command for which the trap fails.
harmless='^(eval .[$]1.$|(cd|for|case|set|test|[[]) |[A-Za-z_]+=[^ ]*$|([A-Za-z_]+=[^ ]* )*([^ ]*/)?g?make( |$))'
shopt -s extdebug
trap '[[ $BASH_COMMAND =~ $harmless && $BASH_COMMAND != *@(">"|MAKEFLAGS)* ]]' DEBUG
eval "$1"
