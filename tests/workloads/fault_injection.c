/* Usage: fault_injection threads N    starts N loop threads after a line on standard input
 *        fault_injection churn N      the same, but each ends before the next begins
 *        fault_injection seccomp COMMAND...
 *            runs COMMAND under a filter that kills it on the system calls that
 *            the kernel's own uprobe trampolines make */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <unistd.h>

enum { URETPROBE_SYSCALL = 335, UPROBE_SYSCALL = 336 };

static void *run_loop(void *turns)
{
	int loop = epoll_create1(0);

	for (long remaining = (long)turns; remaining; remaining--)
		epoll_wait(loop, &(struct epoll_event){0}, 1, turns == (void *)1 ? 0 : 200);
	close(loop);
	return NULL;
}

static int run_filtered(char **command)
{
	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, URETPROBE_SYSCALL, 2, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, UPROBE_SYSCALL, 1, 0),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
	};

	if (!prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){5, rules}))
		execvp(command[0], command);
	return 1;
}

int main(int argc, char **argv)
{
	int is_churn = !strcmp(argv[1], "churn");
	pthread_t thread;

	if (!strcmp(argv[1], "seccomp"))
		return run_filtered(argv + 2);
	dprintf(STDOUT_FILENO, "{\"ready\":true}\n");
	getchar();
	for (long remaining = strtol(argv[2], NULL, 10); remaining; remaining--) {
		pthread_create(&thread, NULL, run_loop, is_churn ? (void *)1 : (void *)-1);
		if (is_churn)
			pthread_join(thread, NULL);
	}
	sleep(1);
	dprintf(STDOUT_FILENO, "{\"done\":true}\n");
	return pause();
}
