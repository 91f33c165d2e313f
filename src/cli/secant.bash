# shellcheck shell=bash
# Bash completion for secant. Commands, flags, choices and ops come from the command itself.

# Prints the words that fit, given the program, the command, the word so far and the flag before it.
_secant_words() {
    local program=$1 command=$2 word=$3 flag=$4 line=
    [[ $flag != --?* ]] || line=$("$program" "$command" --help 2>/dev/null | grep -e "^  $flag [^ ]")
    if [[ -z $command || $command == help ]]; then
        "$program" --help | awk '/^  / { print $1 } END { print "--help --version" }'
    elif [[ $word == -* ]]; then
        "$program" "$command" --help 2>/dev/null | awk '/^  --/ { print $1 }'
    elif [[ $flag == --op || ($command == check && -z $line && -n $word) ]]; then
        "$program" check --list | awk '/->/ { print $1 }'
    elif [[ $flag == --device* || ($command == compare && -z $line) ]]; then
        echo ref cpu cuda cudnn
    elif [[ $flag == --dtype ]]; then
        echo f64 f32
        [[ $command == train || $command == compare ]] || echo f16 bf16
    else
        sed -n 's/ (.*)$//; s/,//g; s/.*: //p' <<<"$line"
    fi
}

_secant() {
    local word=$2 flag=$3 command=
    ((COMP_CWORD == 1)) || command=${COMP_WORDS[1]}
    [[ $flag != = ]] || flag=${COMP_WORDS[COMP_CWORD - 2]}
    mapfile -t COMPREPLY < <(compgen -W "$(_secant_words "${1/#\~/$HOME}" "$command" "$word" "$flag")" -- "$word")
    if [[ $command == check && -n $word && $word != -* && ! $flag =~ ^--(op|device|dtype|values|layout|format)$ && ${#COMPREPLY[@]} -gt 0 ]]; then
        compopt -o filenames 2>/dev/null
        mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen -f -- "$word")
    fi
}

complete -o default -F _secant secant
