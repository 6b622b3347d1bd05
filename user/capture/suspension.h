/* Detaches every uprobe before looplat stops checking what they cost the targets. */
#pragma once

#include "capture/process_table.h"

/* Handles a pending SIGTSTP: detaches, stops the process, and attaches again after SIGCONT. */
void suspension_stop_until_continued(struct process_table *table);
/* For the end of a capture, whose report may wait for its reader. It unblocks SIGTSTP. */
void suspension_detach_permanently(struct process_table *table);
