#compdef looplat
# Completion for zsh. The options come from --help, so they cannot go out of date.
local -a commands=(top record report diff serve doctor place calibrate)
local command=${${(M)commands:#$words[2]}[1]}

case $words[CURRENT-1] in
-p | --pid) _pids ;;
-f | --format) compadd text json html pprof folded trace cpuprofile ;;
*)
	if [[ $PREFIX == -* ]]; then
		compadd -- $($words[1] $command --usage | grep -oE -- '--[a-z-]+')
	elif ((CURRENT == 2)); then
		compadd -- $commands
	else
		_files
	fi
	;;
esac
