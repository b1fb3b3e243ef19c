#!/bin/bash
# Completion for pleat. Commands and options come from its own --help; anything else completes as a file name.

_pleat() {
    local word=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]} choices
    COMPREPLY=()
    if [[ " ${COMP_WORDS[*]:0:COMP_CWORD} " == *" -- "* ]]; then
        [[ $previous == -- ]] && mapfile -t COMPREPLY < <(compgen -c -- "$word")
        return 0
    elif ((COMP_CWORD == 1)); then
        choices=$("$1" --help | sed -n '/^Commands:/,/^$/s/^  \([a-z]*\) .*/\1/p')
    elif [[ $word == -* ]]; then
        choices=$("$1" "${COMP_WORDS[1]}" --help 2>/dev/null | sed -n 's/^  \(-.,\)\?\(--[a-z-]*\).*/\2/p')
    elif [[ ${COMP_WORDS[1]} == attach && $previous != -* ]]; then
        # Only plain names, since compgen would expand any other.
        choices=$(pgrep -l -x -U "$UID" '[[:alnum:]_.+-]+' | cut -d ' ' -f 2)
    fi
    mapfile -t COMPREPLY < <(compgen -W "${choices-}" -- "$word")
}

complete -o default -F _pleat pleat
