// SPDX-License-Identifier: GPL-2.0-or-later
/* Netfilter's hooks, in every network namespace. */
#include <linux/netfilter.h>
#include <linux/netfilter_arp.h>
#include <net/net_namespace.h>

#include "kmod/arch/arch.h"
#include "kmod/base/shared_resource.h"
#include "kmod/slot/hit.h"

struct netfilter_site {
	struct site site;
	struct nf_hook_ops ops;
	struct list_head node;
};

struct known_net {
	struct net *net;
	struct list_head node;
};

/* Every armed site is registered in every namespace here. */
static DEFINE_MUTEX(lists_lock);
static LIST_HEAD(sites);
static LIST_HEAD(namespaces);

static struct netfilter_site *netfilter_site_of(struct site *site)
{
	return container_of(site, struct netfilter_site, site);
}

static unsigned int packet_came(void *site, struct sk_buff *packet,
				const struct nf_hook_state *state)
{
	u64 words[TC_PACKET_WORDS] = {
		[TC_PACKET_SKB] = (unsigned long)packet,
		[TC_PACKET_IN] = (unsigned long)state->in,
		[TC_PACKET_OUT] = (unsigned long)state->out,
		[TC_PACKET_HOOK] = state->hook,
		[TC_PACKET_VERDICT] = NF_ACCEPT,
	};
	struct origin origin;
	const struct hit hit = { .words = words, .origin = &origin };

	note_origin(&origin.pc, &origin.sp, &origin.fp);
	hit_site(site, &hit);
	/* A script cannot keep the packet, and the kernel takes NF_STOP for that too. */
	if (words[TC_PACKET_VERDICT] == NF_STOLEN)
		consume_skb(packet);
	return words[TC_PACKET_VERDICT] == NF_STOP ? NF_ACCEPT : words[TC_PACKET_VERDICT];
}

static int namespace_came(struct net *net)
{
	struct known_net *known = kmalloc(sizeof(*known), GFP_KERNEL);
	struct netfilter_site *self;
	int err = 0;

	if (!known)
		return -ENOMEM;
	known->net = net;
	mutex_lock(&lists_lock);
	list_for_each_entry(self, &sites, node) {
		err = nf_register_net_hook(net, &self->ops);
		if (err)
			break;
	}
	if (err) {
		list_for_each_entry_continue_reverse(self, &sites, node)
			nf_unregister_net_hook(net, &self->ops);
		kfree(known);
	} else {
		list_add(&known->node, &namespaces);
	}
	mutex_unlock(&lists_lock);
	return err;
}

static void namespace_goes(struct net *net)
{
	struct known_net *known, *next;
	struct netfilter_site *self;

	mutex_lock(&lists_lock);
	list_for_each_entry(self, &sites, node)
		nf_unregister_net_hook(net, &self->ops);
	list_for_each_entry_safe(known, next, &namespaces, node) {
		if (known->net == net) {
			list_del(&known->node);
			kfree(known);
		}
	}
	mutex_unlock(&lists_lock);
}

static struct pernet_operations namespace_watch = { .init = namespace_came,
						    .exit = namespace_goes };

static int follow_namespaces(struct reason *why)
{
	return register_pernet_subsys(&namespace_watch);
}

static void leave_namespaces(void)
{
	unregister_pernet_subsys(&namespace_watch);
}

/* Only while there are sites. Its lock comes before the kernel's. */
static DEFINE_SHARED(following, follow_namespaces, leave_namespaces);

/* The kernel warns of any other. */
static u32 hook_count(u32 family)
{
	switch (family) {
	case NFPROTO_IPV4:
	case NFPROTO_IPV6:
		return NF_INET_NUMHOOKS;
	case NFPROTO_BRIDGE:
		return IS_ENABLED(CONFIG_NETFILTER_FAMILY_BRIDGE) ? NF_INET_NUMHOOKS : 0;
	case NFPROTO_ARP:
		return IS_ENABLED(CONFIG_NETFILTER_FAMILY_ARP) ? NF_ARP_NUMHOOKS : 0;
	default:
		return 0;
	}
}

static int init(struct site *site, const struct tc_site_spec *spec, struct reason *why)
{
	const struct tc_netfilter_settings *settings = &spec->settings.netfilter;

	if (settings->hook >= hook_count(settings->family))
		return refuse(why, -ENOENT, "%s: this kernel has no such hook",
			      site->texts[TC_TEXT_POINT]);
	site->count = TC_PACKET_WORDS;
	netfilter_site_of(site)->ops = (struct nf_hook_ops){
		.hook = packet_came,
		.priv = site,
		.pf = settings->family,
		.hooknum = settings->hook,
		.priority = settings->priority,
	};
	return 0;
}

static int arm(struct site *site, struct reason *why)
{
	struct netfilter_site *self = netfilter_site_of(site);
	struct known_net *known;
	int err = shared_acquire(&following, why);

	if (err)
		return err;
	mutex_lock(&lists_lock);
	list_for_each_entry(known, &namespaces, node) {
		err = nf_register_net_hook(known->net, &self->ops);
		if (err)
			break;
	}
	if (err)
		list_for_each_entry_continue_reverse(known, &namespaces, node)
			nf_unregister_net_hook(known->net, &self->ops);
	else
		list_add_tail(&self->node, &sites);
	mutex_unlock(&lists_lock);
	if (!err)
		return 0;
	shared_release(&following);
	return refuse(why, err, "%s: netfilter refuses the hook (error %d)",
		      site->texts[TC_TEXT_POINT], err);
}

static void disarm(struct site *site)
{
	struct netfilter_site *self = netfilter_site_of(site);
	struct known_net *known;

	mutex_lock(&lists_lock);
	list_del(&self->node);
	list_for_each_entry(known, &namespaces, node)
		nf_unregister_net_hook(known->net, &self->ops);
	mutex_unlock(&lists_lock);
	shared_release(&following);
}

DEFINE_SITE_KIND(netfilter) = {
	.size = sizeof(struct netfilter_site),
	.init = init,
	.arm = arm,
	.disarm = disarm,
};
