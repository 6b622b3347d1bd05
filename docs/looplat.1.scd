looplat(1)

# NAME

looplat - find what blocks an event loop, and whether to slice, offload or leave it

# SYNOPSIS

*looplat* [_options_] *-p* _pid_++
*looplat* [_options_] *--* _command_ [_argument_...]++
*looplat* _subcommand_ [_options_]

# DESCRIPTION

looplat times each turn of a live process's event loop in the kernel, and captures stacks only from
turns that grow long. It reports the function that blocks the loop or the worker pool, the cause, and
a verdict. The target is not restarted, signalled, paused or injected into. It may be Node.js, Python
under asyncio or uvloop, Netty on the JVM, or a native program.

The report goes to standard output. Progress, and stalls as they happen, go to standard error.
Durations take *us*, *ms*, *s*, *m* or *h*, and can combine them, as in *1m30s*.

# SUBCOMMANDS

Each has its own *--help*.

*top*
	Watch live.

*record* *-o* _file_
	Keep a recording.

*report* _file_
	Report on a recording, with no root and no target. *--from*, *--to*, *-p*, *--function* and
	*--route* _pattern_ select a part of it.

*diff* _before_ _after_
	Compare two recordings.

*serve*
	Export Prometheus metrics.

*doctor* [*-p* _pid_]
	Check the requirements for a capture, and print a fix for each that is not met.

*place* *--ms* _length_
	Apply the rule to a job that you describe.

*calibrate* [*--node* _path_ | *--python* _path_ | *--java* _path_]
	Measure what starting a worker costs here, or in Java a hand-off to an executor.

# OPTIONS

*-p* _pid_, *--name* _name_, *--cgroup* _path_
	The processes to watch, with all their children.

*-d* _duration_
	For how long: 10 s for a process, and until it ends for a command. Ctrl-C ends either early.

*--budget* _duration_
	The loop delay that you accept (10ms).

*--leave* _duration_
	Leave work that takes no longer than this a run (1ms).

*--worker-start* _duration_
	What starting a worker costs.

*--pure* _function_, *--stateful* _function_
	Whether it could run in a worker.

*--app* _glob_
	Only files that match are application code.

*--ignore* _glob_
	Never blame files or functions that match; their callers are blamed instead.

*-f* _format_, *-o* _file_
	One of text, json, html, pprof, folded, trace and cpuprofile. The file extension can imply it.

*--fail-over* _duration_
	Exit with status 3 if code blocked a loop for longer. Waits for a CPU do not count; nor, in a launched
	command, do module loading and a test runner's own work.

*--callbacks*
	Time every callback and libuv phase, at microseconds each.

*--debuginfod*
	Download the symbols of stripped files.

*--hook* _hook_, *--no-pool-probes*
	Force a fallback.

*-q*
	Print no progress.

# OVERHEAD

A short turn costs two clock reads and a histogram increment. Without fentry or kprobes, every system call on
the host is a little slower while looplat is attached. Each report states looplat's own CPU time.

# ENVIRONMENT

*NO_COLOR* turns color off. *LOOPLAT_DEBUG* shows libbpf's log. *LOOPLAT_SINGLE_PROBES* attaches
uprobes one by one, as older kernels need. *LOOPLAT_ALLOW_UNSAFE_KERNEL* runs on a kernel whose
version has a known deadlock, for when it has the fix as a backport.

# EXIT STATUS

0 done; 1 failed, or the launched command did; 2 usage error; 3 over *--fail-over*.

# SEE ALSO

/usr/share/doc/looplat
