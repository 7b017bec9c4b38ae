# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# Completion for tracectl(1). Verbs and options are read from the program's own help.

_tracectl_offer() {
	mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen -W "$1" -- "$cur")
}

_tracectl_traces() {
	timeout 2 "$program" list 2>/dev/null | awk 'NR > 1 && !NF { exit } NR > 1 { print $1 }'
}

_tracectl_options() {
	"$program" "$verb" --help 2>/dev/null | grep -oE -- '(^|[ [|])--?[a-zA-Z][-a-z]*' | tr -d ' [|'
}

_tracectl_formats() {
	"$program" dump --help 2>/dev/null | awk '/^  / { print $1 }'
}

# Succeeds if the option takes a value.
_tracectl_value() {
	case $prev in
	--format) _tracectl_offer "$(_tracectl_formats)" ;;
	--weight) _tracectl_offer 'sum count' ;;
	--runtime) _tracectl_offer 'kernel user' ;;
	--kernel-unwinder) _tracectl_offer 'auto dwarf native' ;;
	--property)
		compopt -o nospace 2>/dev/null
		_tracectl_offer 'CPUBudget= MemoryMax= Unit= ControlGroup= LogRate= FlightRecorder= Metrics='
		;;
	-a) _tracectl_offer 'x86_64 arm64' ;;
	-r) _tracectl_offer "$(ls /lib/modules 2>/dev/null)" ;;
	-x | --pid) _pids ;;
	-c) mapfile -t COMPREPLY < <(compgen -c -- "$cur") ;;
	-I | --sysroot) _filedir -d ;;
	-o | -d) _filedir ;;
	-[eETSDGsmpln] | --name | --lines | --compatible | --sysenv) ;;
	*) return 1 ;;
	esac
}

_tracectl_operand() {
	local i
	local -a operands=()

	for ((i = 2; i < cword; i++)); do
		[[ ${words[i]} == -* || ${words[i - 1]} =~ ^(--format|--weight|--lines|-n)$ ]] ||
			operands+=("${words[i]}")
	done
	case $verb:${#operands[@]} in
	detach:* | release:* | status:0 | logs:0 | dump:0) _tracectl_offer "$(_tracectl_traces)" ;;
	dump:1)
		_tracectl_offer "$(timeout 2 "$program" status --json "${operands[0]}" 2>/dev/null |
			sed -n 's/.*"Globals":"\([a-zA-Z0-9_ ]*\)".*/\1/p')"
		;;
	check:*) _filedir '@(stp|conf)' ;;
	attach:* | build:*) _filedir ;;
	esac
}

_tracectl() {
	local cur prev words cword
	# shellcheck disable=SC2034 # _init_completion sets it.
	local split
	_init_completion -s || return
	local program=${words[0]} verb=${words[1]}

	if ((cword == 1)); then
		_tracectl_offer "--help --version $("$program" --help | awk '/^  [a-z]/ { print $1 }')"
	elif _tracectl_value; then
		return
	elif [[ $cur == -* ]]; then
		_tracectl_offer "--help $(_tracectl_options)"
	else
		_tracectl_operand
	fi
}

complete -F _tracectl tracectl
