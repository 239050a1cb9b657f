# shellcheck shell=bash
# Completion for patchctl. It reads --help, so it always fits the patchctl that is installed.

_patchctl_offer() {
    mapfile -t COMPREPLY < <(compgen "$@" -- "$cur")
}

# What --help calls the value of the option before the cursor; nothing if it takes none.
_patchctl_value() {
    "$program" "$1" --help | awk -v option="$prev" '
        {
            match($0, /^  (-.,)? +--[a-z-]+( [^ ]+)?/)
            form = substr($0, 1, RLENGTH)
            gsub(",", "", form)
            count = split(form, word)
        }
        /^ +-/ && (word[1] == option || word[2] == option) && word[count] !~ /^-/ {
            print word[count]
        }'
}

_patchctl() {
    local cur prev words cword
    _init_completion -s || return
    local program=${words[0]/#\~/$HOME} commands word command=''
    commands=$("$program" --help | awk '/^  [a-z]/ { print $1 }')
    for word in "${words[@]:1:cword-1}"; do
        if [[ -z $command && $'\n'$commands$'\n' == *$'\n'"$word"$'\n'* ]]; then
            command=$word
        fi
    done

    # The options that may come before the command are those of status.
    case $(_patchctl_value "${command:-status}") in
    '') ;;
    STATE) _patchctl_offer -W 'stored ready staged loaded confirmed'; return ;;
    CHECK)
        _patchctl_offer -W "$("$program" "$command" --help |
            sed -n '/^Checks/,$s/^  \([a-z-]*\) .*/\1/p')"
        return
        ;;
    SERIAL)
        mapfile -t COMPREPLY < <(adb devices 2>/dev/null |
            awk -F '\t' -v start="$cur" 'NF > 1 && $1 ~ /^[[:alnum:]._:-]+$/ &&
                substr($1, 1, length(start)) == start { print $1 }')
        return
        ;;
    *FILE | APK | BUNDLE | KEY | PATH) _filedir; return ;;
    *) return ;;
    esac

    if [[ -z $command ]]; then
        _patchctl_offer -W "$commands --help --version"
    elif [[ $cur == -* ]]; then
        _patchctl_offer -W "$("$program" "$command" --help |
            sed -n 's/^  \(-., \|    \)\(--[a-z-]*\).*/\2/p')"
    elif "$program" "$command" --help | grep -qE "^usage: patchctl $command (FILE|APK|OLD)"; then
        _filedir
    fi
}

complete -F _patchctl patchctl
