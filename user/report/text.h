/* The parts of the text report that other views show too. */
#pragma once

#include "analysis/result.h"
#include "report/text_layout.h"

enum { TEXT_INDENT = 9 };

enum style text_get_status_style(enum status status);
enum style text_get_verdict_style(const struct placement *placement);
/* Returns NULL unless the status has no hotspot to explain it. */
const char *text_get_status_advice(enum status status);
char *text_format_verdict(const struct placement *placement);

/* These leave the line open. */
void text_write_status(struct text_layout *layout, enum status status);
void text_write_verdict(struct text_layout *layout, const struct placement *placement);
void text_write_culprit(struct text_layout *layout, const struct hotspot *hotspot);

void text_write_stack(struct text_layout *layout, const struct hotspot *hotspot);
/* `brevity` is as for hotspot_facts_build(). */
void text_write_hotspot(struct text_layout *layout, const struct result *result,
			const struct hotspot *hotspot, int brevity);
void text_write_paragraph(struct text_layout *layout, enum style style, const char *text);
void text_write_frame(struct text_layout *layout, const struct thread_state *thread,
		      const struct stack *frame);
/* Writes p50 and p99, and `max_ns` unless it is 0. */
void text_write_percentiles(struct text_layout *layout, const struct histogram *histogram,
			    uint64_t max_ns);

/* Sections of the report. Each begins with a blank line, unless it is empty. */
void text_write_loops(struct text_layout *layout, const struct result *result);
void text_write_start_up(struct text_layout *layout, const struct result *result);
void text_write_callbacks(struct text_layout *layout, const struct result *result);
void text_write_footer(struct text_layout *layout, const struct result *result);
