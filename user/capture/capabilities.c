#include "capture/capabilities.h"

#include "util/error.h"

#include <errno.h>
#include <sys/prctl.h>

enum { MASK_BITS = 64 };

G_DEFINE_AUTO_CLEANUP_FREE_FUNC(cap_t, cap_free, NULL)

static bool is_effective(cap_t capabilities, cap_value_t capability)
{
	cap_flag_value_t value;

	return !cap_get_flag(capabilities, capability, CAP_EFFECTIVE, &value) && value == CAP_SET;
}

bool capabilities_are_effective(uint64_t mask)
{
	g_auto(cap_t) current = cap_get_proc();

	for (cap_value_t capability = 0; capability < MASK_BITS; capability++)
		if (mask >> capability & 1 && !is_effective(current, capability))
			return false;
	return true;
}

/* Sets errno on failure. */
static bool set_capabilities(uint64_t mask)
{
	g_auto(cap_t) current = cap_get_proc();
	g_auto(cap_t) kept = cap_init();

	if (!current || !kept)
		return false;
	for (cap_value_t capability = 0; capability < MASK_BITS; capability++) {
		if (!(mask >> capability & 1) || !is_effective(current, capability))
			continue;
		if (cap_set_flag(kept, CAP_EFFECTIVE, 1, &capability, CAP_SET) ||
		    cap_set_flag(kept, CAP_PERMITTED, 1, &capability, CAP_SET))
			return false;
	}
	return !cap_set_proc(kept);
}

bool capabilities_restrict(uint64_t mask, GError **error)
{
	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
		return fail(error, "cannot set no_new_privs: %s", g_strerror(errno));
	if (!set_capabilities(mask))
		return fail(error, "cannot drop capabilities: %s", g_strerror(errno));
	return true;
}

const char *capabilities_find_missing_for_tracing(void)
{
	bool has_bpf = capabilities_are_effective(CAPABILITY(BPF));
	bool has_perfmon = capabilities_are_effective(CAPABILITY(PERFMON));

	if (capabilities_are_effective(CAPABILITY(SYS_ADMIN)) || (has_bpf && has_perfmon))
		return NULL;
	if (has_bpf)
		return "CAP_PERFMON";
	return has_perfmon ? "CAP_BPF" : "CAP_BPF and CAP_PERFMON";
}
