# shellcheck shell=sh
# Sets up a guest, and defines what the init scripts share.
/bin/busybox --install -s /bin
mkdir -p /proc /sys /dev /tmp /reports
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs dev /dev
mount -t cgroup2 cgroup /sys/fs/cgroup
echo +cpu >/sys/fs/cgroup/cgroup.subtree_control
mkdir /sys/fs/cgroup/limited
echo 20000 100000 >/sys/fs/cgroup/limited/cpu.max
export PATH=/bin SCRATCH=/tmp UV_USE_IO_URING=0

# Usage: wait_for_output PATTERN FILE PID. Also returns if the process exits.
wait_for_output() {
	until grep -qs "$1" "$2" || ! kill -0 "$3"; do sleep 0.2; done
}

# Usage: start_target COMMAND... Sets $target. A line on descriptor 3 starts its scenario.
start_target() {
	rm -f /tmp/*
	mkfifo /tmp/input
	"$@" </tmp/input >/tmp/output &
	target=$!
	# A write-only open would block, and SIGCHLD from the previous target could interrupt it.
	exec 3<>/tmp/input
	wait_for_output ready /tmp/output $target
}

# Usage: start_profiler NAME [OPTION...]. Sets $profiler. Its report is /reports/NAME.
start_profiler() {
	report_file=/reports/$1 log_file=/tmp/$1.log
	shift
	rm -f "$log_file"
	looplat -p "$target" -d 1h --format json "$@" >"$report_file" 2>"$log_file" &
	profiler=$!
	wait_for_output watching "$log_file" $profiler
}

# Usage: stop_profiler NAME PID
stop_profiler() {
	kill "$2"
	wait "$2" || cat "/tmp/$1.log"
	echo "stopped $1"
}

# Changing the terminal's settings waits for its pending output, which poweroff would cut short.
power_off() {
	stty -echo
	poweroff -f
}
