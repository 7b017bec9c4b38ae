// SPDX-License-Identifier: GPL-2.0-or-later
/* `tracectl doctor`: what this host lacks, and how to fix it. It changes no setting. */
#include <linux/magic.h>
#include <sys/statvfs.h>
#include <sys/vfs.h>

#include "ctl/cli/message.h"
#include "ctl/verbs/module_swap.h"
#include "ctl/verbs/trace_status.h"
#include "ctl/verbs/verbs.h"
#include "lib/module/signing.h"
#include "translator/assumptions.h"
#include "translator/request/target_system.h"

#define MAX_FILE_SIZE (256U << 20)
#define DAEMON_PATIENCE_USEC 30000000
#define LEAST_CACHE_ROOM (256ULL << 20)

struct doctor {
	struct arena arena;
	struct target_system *system;
	const char *topic;
	json_object *findings;
	bool has_vmlinux, has_failure;
};

/* GOOD and IDLE need nothing; DOUBTFUL costs a feature, and BAD all tracing. */
static const char *const verdicts[] = { [HEALTH_GOOD] = "ok",
					[HEALTH_IDLE] = "note",
					[HEALTH_DOUBTFUL] = "warning",
					[HEALTH_BAD] = "error" };

PRINTF_LIKE(4, 5)
static void find(struct doctor *doctor, enum health health, const char *fix, const char *format,
		 ...)
{
	json_object *finding = json_object_new_object();
	va_list args;

	va_start(args, format);
	AUTO(freep) char *text = xvasprintf(format, args);
	va_end(args);

	json_object_object_add(finding, "Topic", json_object_new_string(doctor->topic));
	json_object_object_add(finding, "Verdict", json_object_new_string(verdicts[health]));
	json_object_object_add(finding, "Finding", json_object_new_string(text));
	json_object_object_add(finding, "Fix", json_object_new_string(fix ?: ""));
	json_object_array_add(doctor->findings, finding);
	doctor->has_failure |= health == HEALTH_BAD;
}

/* "" if it cannot be read. */
static const char *read_text(struct doctor *doctor, const char *path)
{
	AUTO(closep) int fd = opener_open(&direct_opener, path);
	AUTO(buffer_release) struct buffer text = {};

	if (fd < 0 || buffer_read_fd(&text, fd, MAX_FILE_SIZE))
		return "";
	return arena_strdup(&doctor->arena, buffer_text(&text));
}

static bool is_set_to(struct doctor *doctor, const char *path, char first)
{
	return *read_text(doctor, path) == first;
}

static bool module_is_loaded(void)
{
	return !access("/sys/module/tracectl", F_OK);
}

static void check_user(struct doctor *doctor)
{
	if (geteuid())
		find(doctor, HEALTH_DOUBTFUL, "run this with sudo, to check the daemon too",
		     "only root may trace");
	else
		find(doctor, HEALTH_GOOD, NULL, "root");
}

static void check_kernel(struct doctor *doctor)
{
	find(doctor, HEALTH_GOOD, NULL, "%s on %s", doctor->system->kernel.release,
	     doctor->system->architecture);
}

static void check_option(struct doctor *doctor, const char *config, bool is_needed,
			 const char *names, const char *why)
{
	AUTO(buffer_release) struct buffer choices = {};
	char *rest = arena_strdup(&doctor->arena, names);
	const char *found = NULL;

	if (!config)
		return;
	for (const char *name; (name = strsep(&rest, " "));) {
		if (strstr(config, arena_printf(&doctor->arena, "\n%s=y\n", name)))
			found = name;
		buffer_printf(&choices, "%s%s", name, rest ? " or " : "");
	}
	if (is_needed && !found)
		find(doctor, HEALTH_BAD, "boot a kernel that has it", "the kernel lacks %s: %s",
		     choices.data, why);
	else if (!is_needed && found)
		find(doctor, HEALTH_BAD, "boot a kernel without it", "the kernel has %s: %s", found,
		     why);
}

/* A module that is loaded has found all that it needs. Anyone may read the names in kallsyms. */
static void check_export(struct doctor *doctor, const char *name, const char *why)
{
	const char *symbols = module_is_loaded() ? "" : read_text(doctor, "/proc/kallsyms");

	if (*symbols && !strstr(symbols, arena_printf(&doctor->arena, " %s\n", name)))
		find(doctor, HEALTH_BAD, "boot a newer kernel", "the kernel lacks %s: %s", name,
		     why);
}

static void check_options(struct doctor *doctor)
{
	const char *release = doctor->system->kernel.release;
	size_t before = json_object_array_length(doctor->findings);
	AUTO(buffer_release) struct buffer text = {};
	const char *config =
		target_system_read_config(doctor->system, release, &text) ? text.data : NULL;

#define NEEDS_OPTION(names, why) check_option(doctor, config, true, names, why);
#define REFUSES_OPTION(names, why) check_option(doctor, config, false, names, why);
#define NEEDS_EXPORT(name, why) check_export(doctor, name, why);
#include "uapi/requirements.def"

	if (!config)
		find(doctor, HEALTH_IDLE, NULL, "not checked: there is no /boot/config-%s",
		     release);
	else if (json_object_array_length(doctor->findings) == before)
		find(doctor, HEALTH_GOOD, NULL, "the kernel has all that is needed");
}

static void check_lockdown(struct doctor *doctor)
{
	const char *levels = read_text(doctor, "/sys/kernel/security/lockdown");

	if (strstr(levels, "[confidentiality]"))
		find(doctor, HEALTH_BAD, "boot with lockdown=integrity or less",
		     "confidentiality, which forbids tracing");
	else if (strstr(levels, "[integrity]"))
		find(doctor, HEALTH_IDLE, NULL,
		     "integrity: the module must be signed, and scripts cannot change the system");
	else
		find(doctor, HEALTH_GOOD, NULL, "none");
}

static void check_daemon_state(struct doctor *doctor, json_object *daemon, json_object *traces)
{
	if (strcmp(member_text(daemon, "Version"), TRACECTL_VERSION) != 0)
		find(doctor, HEALTH_DOUBTFUL, "systemctl restart tracectld",
		     "version %s is running, and this is " TRACECTL_VERSION,
		     member_text(daemon, "Version"));
	else
		find(doctor, HEALTH_GOOD, NULL, "version %s is running", TRACECTL_VERSION);

	doctor->topic = "Traces";
	if (*member_text(daemon, "ArmingBlocked"))
		find(doctor, HEALTH_DOUBTFUL, NULL, "%s", member_text(daemon, "ArmingBlocked"));
	JSON_FOR_EACH(trace, traces) {
		const char *name = member_text(trace, "Name"),
			   *problem = member_text(trace, "ConfigProblem");

		if (trace_health(trace) >= HEALTH_DOUBTFUL)
			find(doctor, HEALTH_DOUBTFUL,
			     arena_printf(&doctor->arena, "see 'tracectl status %s'", name),
			     "%s is %s%s%.*s", name, trace_state_word(trace), *problem ? ": " : "",
			     (int)strcspn(problem, "\n"), problem);
	}
}

/* A daemon that hangs is one of the things to find. */
static void check_daemon(struct doctor *doctor)
{
	AUTO(sd_bus_close_unrefp) sd_bus *bus = NULL;
	AUTO(json_object_putp) json_object *daemon = NULL, *traces = NULL;
	struct error error;

	if (geteuid())
		return find(doctor, HEALTH_IDLE, NULL, "not checked");
	if (bus_connect(&bus, &error) || bus_wait_until_ready(bus, DAEMON_PATIENCE_USEC, &error) ||
	    bus_call(bus, BUS_GET_STATUS, &daemon, &error, "") ||
	    bus_call(bus, BUS_LIST_TRACES, &traces, &error, "s", ""))
		return find(doctor, HEALTH_BAD, NULL, "%s", error.message);
	check_daemon_state(doctor, daemon, traces);
}

static void check_module(struct doctor *doctor)
{
	const struct kernel_id *kernel = &doctor->system->kernel;
	bool is_loaded = module_is_loaded();
	struct elf_file *file;

	if (kernel_find_module(&direct_opener, kernel, "tracectl", NULL, &file, &(struct error){}))
		return find(
			doctor, is_loaded ? HEALTH_DOUBTFUL : HEALTH_BAD,
			arena_printf(&doctor->arena, "install %s%s run 'make install-module'",
				     package_of_headers(kernel->distribution, kernel->release).text,
				     kernel->distribution ? " and tracectl-dkms, or" : ", and"),
			"%snot installed for this kernel", is_loaded ? "loaded, but " : "");
	elf_file_free(file);

	if (module_swap_is_pending())
		find(doctor, HEALTH_DOUBTFUL, "tracectl reload --module",
		     "another build is loaded than is installed");
	else if (is_loaded)
		find(doctor, HEALTH_GOOD, NULL, "loaded");
	else if (is_set_to(doctor, "/proc/sys/kernel/modules_disabled", '1'))
		find(doctor, HEALTH_BAD, "name tracectl in /etc/modules-load.d, and reboot",
		     "not loaded, and kernel.modules_disabled is set");
	else if (module_must_be_signed())
		find(doctor, HEALTH_DOUBTFUL,
		     arena_printf(&doctor->arena,
				  "enrol the key that signs it; for DKMS's, 'mokutil --import %s'",
				  kernel->distribution == DISTRIBUTION_UBUNTU ?
					  "/var/lib/shim-signed/mok/MOK.der" :
					  "/var/lib/dkms/mok.pub"),
		     "not loaded, and this kernel takes only signed modules");
	else
		find(doctor, HEALTH_IDLE, "'modprobe tracectl' loads it, or says why not",
		     "installed, but not loaded");
}

static void check_debug_info(struct doctor *doctor)
{
	bool has_btf = !access("/sys/kernel/btf/vmlinux", F_OK);
	struct elf_file *file;
	struct error error;
	int err = kernel_find_vmlinux(&direct_opener, &doctor->system->kernel, &file, &error);

	doctor->has_vmlinux = !err;
	if (!err) {
		elf_file_free(file);
		find(doctor, HEALTH_GOOD, NULL, "DWARF%s", has_btf ? " and BTF" : "");
	} else if (has_btf) {
		find(doctor, err == -ENOENT ? HEALTH_IDLE : HEALTH_DOUBTFUL, error.message,
		     "BTF only: arguments and types work, but statement probes and locals do not");
	} else {
		find(doctor, HEALTH_DOUBTFUL, error.message,
		     "neither DWARF nor BTF, so kernel probes have no variables");
	}
}

static void check_prototypes(struct doctor *doctor)
{
	const struct translate_host host = { .opener = &direct_opener, .kallsyms_fd = -1 };
	size_t failed = 0, by_headers = 0;
	verdict_list all;
	struct error error;

	if (!module_is_loaded())
		return find(doctor, HEALTH_IDLE, NULL, "not checked: the module is not loaded");
	if (assumptions_verify(&host, &doctor->arena, &all, &error))
		return find(doctor, HEALTH_DOUBTFUL, NULL, "not checked: %s", error.message);

	VEC_FOR_EACH(verdict, &all) {
		if (verdict->objection)
			find(doctor, HEALTH_DOUBTFUL,
			     verdict->lacks_types ? "install the kernel's debug information" :
						    "install a tracectl that knows this kernel",
			     "%s do not work on this kernel: %s", verdict->feature,
			     verdict->objection);
		failed += !!verdict->objection;
		by_headers += verdict->lacks_types;
	}
	if (!failed)
		find(doctor, HEALTH_GOOD, NULL,
		     "the module's %zu assumptions about the kernel hold%s", all.count,
		     by_headers ? arena_printf(&doctor->arena, ", %zu of them by its headers alone",
					       by_headers) :
				  "");
}

static void check_switches(struct doctor *doctor)
{
	size_t before = json_object_array_length(doctor->findings);

	if (is_set_to(doctor, "/proc/sys/kernel/ftrace_enabled", '0'))
		find(doctor, HEALTH_BAD, "sysctl kernel.ftrace_enabled=1",
		     "ftrace is off, so function probes and user stacks do not work");
	if (is_set_to(doctor, "/sys/kernel/debug/kprobes/enabled", '0'))
		find(doctor, HEALTH_DOUBTFUL, "echo 1 >/sys/kernel/debug/kprobes/enabled",
		     "kprobes are off, so statement probes never fire");
	if (is_set_to(doctor, "/proc/sys/net/core/bpf_jit_enable", '0'))
		find(doctor, HEALTH_DOUBTFUL, "sysctl net.core.bpf_jit_enable=1",
		     "the BPF JIT is off, so handlers are interpreted");
	if (!doctor->has_vmlinux && is_set_to(doctor, "/proc/sys/kernel/kptr_restrict", '2'))
		find(doctor, HEALTH_BAD,
		     "sysctl kernel.kptr_restrict=1, or install the kernel's debug information",
		     "the kernel's addresses are hidden even from root");
	if (json_object_array_length(doctor->findings) == before)
		find(doctor, HEALTH_GOOD, NULL, "no switch of the kernel is in the way");
}

static void check_tapset(struct doctor *doctor)
{
	if (access(TRACECTL_DATADIR "/tapset/control.stp", R_OK))
		find(doctor, HEALTH_BAD, "install tracectl again, or run 'make install'",
		     "the library is missing from " TRACECTL_DATADIR "/tapset");
	else
		find(doctor, HEALTH_GOOD, NULL, TRACECTL_DATADIR "/tapset");
}

static void check_journal(struct doctor *doctor)
{
	if (access("/run/systemd/journal/socket", F_OK))
		find(doctor, HEALTH_DOUBTFUL, "systemctl start systemd-journald.socket",
		     "journald is not there, so background traces cannot log");
	else if (access("/var/log/journal", F_OK))
		find(doctor, HEALTH_IDLE, "mkdir /var/log/journal",
		     "entries are lost at each reboot");
	else
		find(doctor, HEALTH_GOOD, NULL, "journald is there");
}

static void check_cgroups(struct doctor *doctor)
{
	struct statfs status;

	if ((!statfs("/sys/fs/cgroup", &status) && status.f_type == CGROUP2_SUPER_MAGIC) ||
	    !access("/sys/fs/cgroup/unified", F_OK))
		find(doctor, HEALTH_GOOD, NULL, "the unified hierarchy is mounted");
	else
		find(doctor, HEALTH_DOUBTFUL, "boot with systemd.unified_cgroup_hierarchy=1",
		     "there is no unified hierarchy, which Unit= and ControlGroup= need");
}

static void check_cache(struct doctor *doctor)
{
	struct statvfs status;
	u64 room = statvfs("/var/cache", &status) ? 0 : (u64)status.f_bavail * status.f_frsize;

	if (room < LEAST_CACHE_ROOM)
		find(doctor, HEALTH_DOUBTFUL, "make room for the tables of traced programs",
		     "only %s is free in /var/cache", format_bytes(room).text);
	else
		find(doctor, HEALTH_GOOD, NULL, "%s is free in /var/cache",
		     format_bytes(room).text);
}

static void check_headers(struct doctor *doctor)
{
	const struct kernel_id *kernel = &doctor->system->kernel;
	const char *headers = target_system_headers(doctor->system);

	if (headers)
		find(doctor, HEALTH_GOOD, NULL, "%s", headers);
	else
		find(doctor, HEALTH_IDLE,
		     arena_printf(&doctor->arena, "install %s",
				  package_of_headers(kernel->distribution, kernel->release).text),
		     "none; only embedded C and building the module need them");
}

/* Asking the daemon starts it, which loads the module, so that comes first. */
static const struct {
	const char *topic;
	void (*run)(struct doctor *doctor);
} checks[] = {
	{ "User", check_user },
	{ "Kernel", check_kernel },
	{ "Options", check_options },
	{ "Lockdown", check_lockdown },
	{ "Daemon", check_daemon },
	{ "Module", check_module },
	{ "Debug info", check_debug_info },
	{ "Prototypes", check_prototypes },
	{ "Switches", check_switches },
	{ "Tapset", check_tapset },
	{ "Journal", check_journal },
	{ "Cgroups", check_cgroups },
	{ "Cache", check_cache },
	{ "Headers", check_headers },
};

static void print_findings(json_object *findings)
{
	JSON_FOR_EACH(finding, findings) {
		enum health health = HEALTH_GOOD;

		while (strcmp(verdicts[health], member_text(finding, "Verdict")) != 0)
			health++;
		print_labelled_health(member_text(finding, "Topic"), health, verdicts[health],
				      ": %s", member_text(finding, "Finding"));
		if (*member_text(finding, "Fix"))
			print_labelled("", "-> %s", member_text(finding, "Fix"));
	}
}

int verb_doctor(const struct invocation *call)
{
	struct doctor doctor = {};
	struct error error;

	if (target_system_new(NULL, NULL, NULL, &doctor.system, &error))
		return fail("%s", error.message);
	doctor.findings = json_object_new_array();
	for (size_t i = 0; i < ARRAY_SIZE(checks); i++) {
		doctor.topic = checks[i].topic;
		checks[i].run(&doctor);
	}
	if (call->json)
		print_json(doctor.findings);
	else
		print_findings(doctor.findings);

	json_object_put(doctor.findings);
	target_system_free(doctor.system);
	arena_release(&doctor.arena);
	return doctor.has_failure ? EXIT_FAILURE : EXIT_SUCCESS;
}
