# SPDX-License-Identifier: GPL-2.0-or-later
---
- name: Reload tracectl
  ansible.builtin.command: tracectl reload
  changed_when: true
