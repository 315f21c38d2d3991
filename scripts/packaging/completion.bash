# shellcheck shell=bash
# Completes rowsort's commands, options and choices. They come from --help, so they fit any version.

_rowsort() {
    local program=$1 word=$2 previous=$3 help choices
    COMPREPLY=()
    # Bash makes three words of --device=gpu.
    [[ $previous == = ]] && previous=${COMP_WORDS[COMP_CWORD - 2]}
    [[ ${COMP_WORDS[COMP_CWORD]} == = ]] && word=""

    if ((COMP_CWORD == 1)); then
        choices="--help --version $("$program" --help 2>/dev/null |
            sed -n '/^Commands:/,/^[^ ]/s/^  \([a-z]*\) .*/\1/p')"
    else
        help=$("$program" "${COMP_WORDS[1]}" --help 2>/dev/null)
        if [[ $previous =~ ^--[a-z-]+$ && $help =~ $'\n  '$previous\ ([a-z0-9]+\|[a-z0-9|]+) ]]; then
            choices=${BASH_REMATCH[1]//|/ }
        elif [[ $word == -* ]]; then
            choices=$(sed -n 's/^  \(-., \)\?\(--[a-z-]*\).*/\2/p' <<<"$help")
        else
            return 0 # to file names
        fi
    fi
    mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}
complete -o default -F _rowsort rowsort
