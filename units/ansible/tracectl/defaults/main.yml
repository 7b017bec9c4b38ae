# SPDX-License-Identifier: GPL-2.0-or-later
---
# From a host's repositories, unless package files for its family are named. Those are on the
# controller.
tracectl_packages: [tracectl, tracectl-dkms]
tracectl_debs: []
tracectl_rpms: []

# A folder on the controller, laid out like traces.d: configs, drop-ins and scripts.
tracectl_traces: ""
# Whether to remove from /etc/tracectl/traces.d the files that this folder lacks.
tracectl_remove_others: false

# Whether to swap in an upgraded module. That starts every trace again, with new globals.
tracectl_swap_module: false
