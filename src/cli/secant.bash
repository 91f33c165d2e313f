# shellcheck shell=bash
# Bash completion for secant. The commands, flags, choices and ops are read from the program's own output.

# Prints the line of a command's help for a flag, if that flag takes a value.
_secant_help_line() {
    local program=$1 command=$2 flag=$3
    [[ $flag == --?* ]] || return 0
    "$program" "$command" --help 2>/dev/null | grep -e "^  $flag [^ ]"
}

# Prints the words that may stand where `word` is being typed. `previous` is the word before it.
_secant_candidates() {
    local program=$1 command=$2 word=$3 previous=$4

    # This is empty unless `word` is the value of a flag.
    local help_line
    help_line=$(_secant_help_line "$program" "$command" "$previous")

    if [[ -z $command || $command == help ]]; then
        "$program" --help | awk '/^  / { print $1 } END { print "--help --version" }'
    elif [[ $word == -* ]]; then
        "$program" "$command" --help 2>/dev/null | awk '/^  --/ { print $1 }'
    elif [[ $previous == --op || ($command == check && -z $help_line && -n $word) ]]; then
        "$program" check --list | awk '/->/ { print $1 }'
    elif [[ $previous == --device* || ($command == compare && -z $help_line) ]]; then
        echo ref cpu cuda cudnn emu
    elif [[ $previous == --dtype ]]; then
        echo f64 f32
        [[ $command == train || $command == compare ]] || echo f16 bf16
    else
        # A flag with choices ends its line with ": CHOICE, CHOICE (DEFAULT)".
        sed -n 's/ (.*)$//; s/,//g; s/.*: //p' <<<"$help_line"
    fi
}

# Succeeds if a word that matches an op could also be the start of a file's name, as an operand of `check` can.
_secant_may_be_file() {
    local command=$1 word=$2 previous=$3
    [[ $command == check && -n $word && $word != -* ]] || return 1
    [[ ! $previous =~ ^--(op|device|dtype|values|layout|format)$ ]]
}

_secant() {
    local program=${1/#\~/$HOME} word=$2 previous=$3 command=
    ((COMP_CWORD == 1)) || command=${COMP_WORDS[1]}

    # Bash splits --flag=value into three words.
    [[ $previous != = ]] || previous=${COMP_WORDS[COMP_CWORD - 2]}

    local candidates
    candidates=$(_secant_candidates "$program" "$command" "$word" "$previous")
    mapfile -t COMPREPLY < <(compgen -W "$candidates" -- "$word")

    # Bash offers files by itself only when nothing else matches.
    if ((${#COMPREPLY[@]} > 0)) && _secant_may_be_file "$command" "$word" "$previous"; then
        compopt -o filenames 2>/dev/null
        mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen -f -- "$word")
    fi
}

complete -o default -F _secant secant
