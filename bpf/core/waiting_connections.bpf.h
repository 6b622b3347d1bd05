/* Counts the connections that wait for a loop, from the ready list of its epoll instance.
 *
 * The result of the next wait would also count the loop's own eventfd and pipes, and a listening
 * socket only once. The list is read without its lock: only this thread removes items. */
#pragma once

#include "bpf/core/common.bpf.h"

/* An item costs about ten reads. The count is a lower bound beyond this. */
enum { READY_ITEMS_PER_BATCH = 32, MAX_READY_BATCHES = 32 };

struct ready_cursor {
	__u64 link, head; /* of struct list_head */
	__u64 connection_count;
};

/* A level-triggered item stays on the list until the next wait, even if its data has been read. */
static __always_inline __u32 count_socket_connections(struct file *file)
{
	if ((BPF_CORE_READ(file, f_inode, i_mode) & S_IFMT) != S_IFSOCK)
		return 0;
	struct socket *socket = BPF_CORE_READ(file, private_data);
	struct sock *sock = BPF_CORE_READ(socket, sk);

	if (BPF_CORE_READ(sock, __sk_common.skc_state) != TCP_LISTEN)
		return BPF_CORE_READ(sock, sk_receive_queue.qlen) > 0;
	/* A Unix socket keeps its pending connections in the receive queue. */
	return BPF_CORE_READ(sock, sk_ack_backlog) + BPF_CORE_READ(sock, sk_receive_queue.qlen);
}

/* Returns 0 at the end of the list. */
__noinline int visit_ready_item(struct ready_cursor *cursor)
{
	if (!cursor)
		return 0;
	struct list_head *link = (struct list_head *)cursor->link;

	cursor->link = (__u64)BPF_CORE_READ(link, next);
	if (!cursor->link || cursor->link == cursor->head)
		return 0;
	__u64 item = cursor->link - bpf_core_field_offset(struct epitem, rdllink);
	struct file *file = NULL;

	/* The member's type has changed its name, but starts with the file in every version. */
	bpf_probe_read_kernel(&file, sizeof(void *),
			      (void *)(item + bpf_core_field_offset(struct epitem, ffd)));
	cursor->connection_count += count_socket_connections(file);
	return 1;
}

__noinline int visit_ready_batch(struct ready_cursor *cursor)
{
	for (int i = 0; i < READY_ITEMS_PER_BATCH; i++)
		if (!visit_ready_item(cursor))
			return 0;
	return 1;
}

/* Returns 0 unless `fd` is an epoll descriptor of the current thread. */
__noinline int count_waiting_connections(__u32 fd)
{
	struct file *file = find_open_file(bpf_get_current_task_btf(), fd);
	struct eventpoll *epoll = BPF_CORE_READ(file, private_data);
	struct ready_cursor cursor = {};

	if (!file || BPF_CORE_READ(epoll, file) != file)
		return 0;
	cursor.link = cursor.head = (__u64)epoll + bpf_core_field_offset(struct eventpoll, rdllist);
	for (int batch = 0; batch < MAX_READY_BATCHES; batch++)
		if (!visit_ready_batch(&cursor))
			break;
	return (int)cursor.connection_count;
}
