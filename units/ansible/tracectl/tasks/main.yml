# SPDX-License-Identifier: GPL-2.0-or-later
---
- name: Install the packages
  ansible.builtin.import_tasks: packages.yml
  when: (tracectl_packages | length) + (tracectl_debs | length) + (tracectl_rpms | length) > 0

- name: Arm the traces at every boot
  ansible.builtin.systemd:
    name: tracectld.service
    enabled: true
    state: started

- name: Place the traces
  ansible.builtin.include_tasks: traces.yml
  when: tracectl_traces | length > 0

- name: Swap the module if a newer one is installed
  when: tracectl_swap_module | bool
  block:
    - name: Ask whether a swap is pending
      ansible.builtin.command: tracectl status --json
      register: tracectl_status
      changed_when: false
      check_mode: false

    - name: Swap the module
      ansible.builtin.command: tracectl reload --module
      when: (tracectl_status.stdout | from_json).SwapPending | default(false)
      changed_when: true
