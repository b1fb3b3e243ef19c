#!/bin/bash
# Completion for pleat, which is itself asked for its commands, options and names. Anything else is a file name.

# The names that pleat lists when the option $2 is given a wrong one.
_pleat_names() {
    "$1" run "$2" '?' -- true 2>&1 | sed -n 's/.*\. The [a-z ]* are \(.*\)\.$/\1/p' | sed 's/,//g; s/ and / /'
}

# The words that may follow $3 in the command $2.
_pleat_values() {
    case $2:$3 in
    *:--metric) _pleat_names "$1" --metric ;;
    *:--visi | visi:visi) _pleat_names "$1" --visi ;;
    *:--run) pgrep -x -U "$UID" pleat ;;
    *:--host) compgen -A hostname ;;
    *)
        local value
        value=$("$1" "$2" --help | awk -v option="$3" '
            { names = "," $1 "," } index(names, "," option ",") && $2 !~ /^[A-Z][a-z]/ { print $2 }')
        if [[ $value == [a-z]*'|'* ]]; then
            echo "${value//|/ }"
        elif [[ $2 == attach && -z $value ]]; then
            # Only plain names, since compgen would expand any other.
            pgrep -l -x -U "$UID" '[[:alnum:]_.+-]+' | cut -d ' ' -f 2
        fi
        ;;
    esac
}

_pleat() {
    local word=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]} command=${COMP_WORDS[1]} choices
    COMPREPLY=()
    if [[ $command == exec && $COMP_CWORD -gt 1 || " ${COMP_WORDS[*]:0:COMP_CWORD} " == *" -- "* ]]; then
        [[ $previous == -- || $previous == exec ]] && mapfile -t COMPREPLY < <(compgen -c -- "$word")
        return 0
    elif ((COMP_CWORD == 1)); then
        choices=$("$1" --help | sed -n '/^Commands:/,/^$/s/^  \([a-z]*\) .*/\1/p')
    elif [[ $word == -* ]]; then
        choices=$("$1" "$command" --help 2>/dev/null | sed -n 's/^  \(-.,\)\?\(--[a-z-]*\).*/\2/p')
    else
        choices=$(_pleat_values "$1" "$command" "$previous" 2>/dev/null)
    fi
    mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}

complete -o default -F _pleat pleat
