# shellcheck shell=bash
# Completion for bash. The options come from --help, so they cannot go out of date.
_looplat() {
	local word=${COMP_WORDS[COMP_CWORD]} commands="top record report diff serve doctor place calibrate"
	local command=() choices

	[[ $COMP_CWORD -gt 1 && " $commands " == *" ${COMP_WORDS[1]} "* ]] && command=("${COMP_WORDS[1]}")
	case ${COMP_WORDS[COMP_CWORD - 1]} in
	-p | --pid) choices=$(cd /proc && echo [0-9]*) ;;
	-f | --format) choices="text json html pprof folded trace cpuprofile" ;;
	--hook) choices="best fentry kprobe tracepoint raw" ;;
	*)
		[[ $COMP_CWORD -eq 1 ]] && choices=$commands
		[[ $word == -* ]] && choices=$("$1" "${command[@]}" --usage | grep -oE -- '--[a-z-]+')
		;;
	esac
	mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}

complete -o default -F _looplat looplat
