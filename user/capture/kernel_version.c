#include "capture/kernel_version.h"

#include <bpf/libbpf.h>
#include <glib.h>
#include <string.h>
#include <sys/utsname.h>

/* From Linux 5.19 until commit d319f344561d, copy_from_user_nofault() takes vmap_area_lock to check
 * its destination. That lock is held with interrupts enabled, for example in clone(), so a read
 * from a timer interrupt can wait for the code that it interrupted. */
static const struct {
	const char *first_affected, *first_fixed;
} affected_ranges[] = {{"5.19", "6.1.36"}, {"6.2", "6.3.10"}};

/* Debian's release is an ABI name such as 6.1.0-9-amd64. Its version has the upstream number. */
static const char *find_upstream_version(const char *release, const char *version)
{
	const char *debian = strstr(version, "Debian ");

	return debian && g_ascii_isdigit(debian[strlen("Debian ")]) ? debian + strlen("Debian ")
								    : release;
}

bool kernel_has_usercopy_lock_bug(const char *release, const char *version)
{
	const char *upstream = find_upstream_version(release, version);

	for (size_t i = 0; i < G_N_ELEMENTS(affected_ranges); i++)
		if (strverscmp(upstream, affected_ranges[i].first_affected) >= 0 &&
		    strverscmp(upstream, affected_ranges[i].first_fixed) < 0)
			return true;
	return false;
}

bool kernel_can_deadlock_in_user_reads(void)
{
	struct utsname host;

	return !uname(&host) && kernel_has_usercopy_lock_bug(host.release, host.version) &&
	       libbpf_find_vmlinux_btf_id("__check_object_size", BPF_TRACE_FENTRY) >= 0;
}
