// SPDX-License-Identifier: GPL-2.0-or-later
/* Netfilter's hooks, in every network namespace. */
#include <linux/netfilter.h>
#include <linux/netfilter_arp.h>
#include <net/net_namespace.h>

#include "kmod/arch.h"
#include "kmod/sites/kinds.h"

struct netfilter_site {
	struct site site;
	struct nf_hook_ops ops;
	struct list_head node;
};

struct namespace
{
	struct net *net;
	struct list_head node;
};

/* Every armed site is registered in every namespace here. */
static DEFINE_MUTEX(lists_lock);
static LIST_HEAD(sites);
static LIST_HEAD(namespaces);

/* Namespaces are followed only while there are sites. This comes before the kernel's locks. */
static DEFINE_MUTEX(users_lock);
static u32 users;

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
	struct namespace *namespace = kmalloc(sizeof(*namespace), GFP_KERNEL);
	struct netfilter_site *self;
	int err = 0;

	if (!namespace)
		return -ENOMEM;
	namespace->net = net;
	mutex_lock(&lists_lock);
	list_for_each_entry(self, &sites, node) {
		err = nf_register_net_hook(net, &self->ops);
		if (err)
			break;
	}
	if (err) {
		list_for_each_entry_continue_reverse(self, &sites, node)
			nf_unregister_net_hook(net, &self->ops);
		kfree(namespace);
	} else {
		list_add(&namespace->node, &namespaces);
	}
	mutex_unlock(&lists_lock);
	return err;
}

static void namespace_goes(struct net *net)
{
	struct namespace *namespace, *next;
	struct netfilter_site *self;

	mutex_lock(&lists_lock);
	list_for_each_entry(self, &sites, node)
		nf_unregister_net_hook(net, &self->ops);
	list_for_each_entry_safe(namespace, next, &namespaces, node) {
		if (namespace->net == net) {
			list_del(&namespace->node);
			kfree(namespace);
		}
	}
	mutex_unlock(&lists_lock);
}

static struct pernet_operations namespace_watch = { .init = namespace_came,
						    .exit = namespace_goes };

static int namespaces_acquire(void)
{
	int err;

	mutex_lock(&users_lock);
	err = users ? 0 : register_pernet_subsys(&namespace_watch);
	users += !err;
	mutex_unlock(&users_lock);
	return err;
}

static void namespaces_release(void)
{
	mutex_lock(&users_lock);
	if (!--users)
		unregister_pernet_subsys(&namespace_watch);
	mutex_unlock(&users_lock);
}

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
	struct namespace *namespace;
	int err = namespaces_acquire();

	if (err)
		return err;
	mutex_lock(&lists_lock);
	list_for_each_entry(namespace, &namespaces, node) {
		err = nf_register_net_hook(namespace->net, &self->ops);
		if (err)
			break;
	}
	if (err)
		list_for_each_entry_continue_reverse(namespace, &namespaces, node)
			nf_unregister_net_hook(namespace->net, &self->ops);
	else
		list_add_tail(&self->node, &sites);
	mutex_unlock(&lists_lock);
	if (!err)
		return 0;
	namespaces_release();
	return refuse(why, err, "%s: netfilter refuses the hook (error %d)",
		      site->texts[TC_TEXT_POINT], err);
}

static void disarm(struct site *site)
{
	struct netfilter_site *self = netfilter_site_of(site);
	struct namespace *namespace;

	mutex_lock(&lists_lock);
	list_del(&self->node);
	list_for_each_entry(namespace, &namespaces, node)
		nf_unregister_net_hook(namespace->net, &self->ops);
	mutex_unlock(&lists_lock);
	namespaces_release();
}

const struct site_kind netfilter_site_kind = {
	.size = sizeof(struct netfilter_site),
	.init = init,
	.arm = arm,
	.disarm = disarm,
};
