#!/usr/bin/env bash
# The shell of make's dry run. Even `make -n` runs each recipe line that calls make, with all else that the line holds,
# and the recipes of included makefiles.
# This runs only what leads to the sub-make: with extdebug, bash skips each command for which the trap fails.
# The trap can't stop the redirection of a loop or a group, so a line with one doesn't run at all.
redirects_a_group='(done|fi|esac|[})])[[:space:]]*[0-9&]?[<>]'
[[ $1 == *make* && ! $1 =~ $redirects_a_group ]] || exit 0
harmless='^(eval .[$]1.$|(cd|for|case|set|test|[[]) |[A-Za-z_]+=[^ ]*$|([A-Za-z_]+=[^ ]* )*([^ ]*/)?g?make( |$))'
shopt -s extdebug
trap '[[ $BASH_COMMAND =~ $harmless && $BASH_COMMAND != *@(">"|MAKEFLAGS)* ]]' DEBUG
eval "$1"
