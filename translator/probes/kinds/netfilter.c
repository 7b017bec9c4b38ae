// SPDX-License-Identifier: GPL-2.0-or-later
/* netfilter.pf().hook().priority(). The names are those of the kernel's headers. */
#include <limits.h>
#include <netinet/in.h>
#include <linux/netfilter_arp.h>
#include <linux/netfilter_bridge.h>
#include <linux/netfilter_ipv4.h>
#include <linux/netfilter_ipv6.h>

#include "translator/probes/kinds/kind.h"

struct constant {
	const char *name; /* NULL after the last */
	int value;
};

/* clang-format off */
#define NAMED(name) { #name, name }
#define HOOKS(prefix)                                                                 \
	NAMED(prefix##PRE_ROUTING), NAMED(prefix##LOCAL_IN), NAMED(prefix##FORWARD), \
	NAMED(prefix##LOCAL_OUT), NAMED(prefix##POST_ROUTING)
#define PRIORITIES(prefix)                                                                       \
	NAMED(prefix##FIRST), NAMED(prefix##RAW_BEFORE_DEFRAG), NAMED(prefix##CONNTRACK_DEFRAG), \
	NAMED(prefix##RAW), NAMED(prefix##SELINUX_FIRST), NAMED(prefix##CONNTRACK),              \
	NAMED(prefix##MANGLE), NAMED(prefix##NAT_DST), NAMED(prefix##FILTER),                    \
	NAMED(prefix##SECURITY), NAMED(prefix##NAT_SRC), NAMED(prefix##SELINUX_LAST),            \
	NAMED(prefix##CONNTRACK_HELPER), NAMED(prefix##LAST)

static const struct constant families[] = {
	NAMED(NFPROTO_IPV4), NAMED(NFPROTO_IPV6), NAMED(NFPROTO_ARP), NAMED(NFPROTO_BRIDGE), {}
};
static const struct constant ip_hooks[] = { HOOKS(NF_INET_), HOOKS(NF_IP_), HOOKS(NF_IP6_), {} };
static const struct constant bridge_hooks[] = { HOOKS(NF_BR_), {} };
static const struct constant arp_hooks[] = {
	NAMED(NF_ARP_IN), NAMED(NF_ARP_OUT), NAMED(NF_ARP_FORWARD), {}
};
static const struct constant priorities[] = {
	PRIORITIES(NF_IP_PRI_), NAMED(NF_IP_PRI_CONNTRACK_CONFIRM), PRIORITIES(NF_IP6_PRI_), {}
};
/* clang-format on */

/* A component holds one of the names, or a number. */
static int read_constant(struct query *query, const char *component,
			 const struct constant *constants, int *ret)
{
	const char *text = query_find(query, component)->string;
	struct nearest nearest = { .wanted = text };
	char *end;
	long long number = strtoll(text, &end, 0);

	*ret = (int)number;
	if (*text && !*end && *ret == number)
		return 0;
	for (const struct constant *constant = constants; constant->name; constant++) {
		*ret = constant->value;
		if (!strcmp(constant->name, text))
			return 0;
		nearest_offer(&nearest, constant->name);
	}
	query_suggest(query, component, nearest.best);
	return error_set(query->error, -EINVAL,
			 "%s() takes a number or a name such as %s, not '%s'", component,
			 constants->name, text);
}

static void load_packet(struct probe_scope *scope)
{
	static const char *const variables[TC_PACKET_WORDS][2] = {
		[TC_PACKET_SKB] = { "skb", "struct sk_buff*" },
		[TC_PACKET_IN] = { "in", "struct net_device*" },
		[TC_PACKET_OUT] = { "out", "struct net_device*" },
		[TC_PACKET_HOOK] = { "hooknum", "unsigned int" },
		[TC_PACKET_VERDICT] = { "verdict", "unsigned int" },
	};
	struct probes *probes = scope->probes;
	struct binary *kernel = kernel_binary(probes);
	bool has_types = !binary_load_btf(kernel, NULL);

	for (u32 i = 0; i < TC_PACKET_WORDS; i++) {
		const struct probe_type *type =
			has_types ? type_parse(kernel->btf_types, variables[i][1]) : NULL;
		const struct fetch *word =
			fetch_call(probes, "trace_argument", fetch_constant(probes, i), NULL);
		struct variable variable = {
			.name = variables[i][0],
			.role = ROLE_PARAMETER,
			.type = type ?: long_type(probes),
			.location = location_whole(probes, PART_COMPUTED, word),
		};

		variable.location.parts.items->setter =
			i == TC_PACKET_VERDICT ? "set_verdict" : NULL;
		scope_add(scope, variable);
	}
}

static int resolve_netfilter(struct query *query)
{
	int family, hook, priority = 0;
	int err = read_constant(query, "pf", families, &family);

	if (!err)
		err = read_constant(query, "hook",
				    family == NFPROTO_ARP    ? arp_hooks :
				    family == NFPROTO_BRIDGE ? bridge_hooks :
							       ip_hooks,
				    &hook);
	if (!err && query_find(query, "priority"))
		err = read_constant(query, "priority", priorities, &priority);
	if (err)
		return err;

	struct probe_match *match =
		query_add(query, TC_SITE_NETFILTER, query_text(query, NULL, NULL), "",
			  scope_new(query->probes, NULL, load_packet));
	match->site.settings.netfilter = (struct tc_netfilter_settings){ family, hook, priority };
	return 0;
}

const struct point_shape netfilter_shapes[] = {
	{ PREFIX_NONE, "netfilter.pf$.hook$", resolve_netfilter },
	{ PREFIX_NONE, "netfilter.hook$.pf$", resolve_netfilter },
	{ PREFIX_NONE, "netfilter.pf$.hook$.priority$", resolve_netfilter },
	{ PREFIX_NONE, "netfilter.hook$.pf$.priority$", resolve_netfilter },
	{ 0 },
};
