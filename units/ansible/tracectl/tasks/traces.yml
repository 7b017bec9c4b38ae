# SPDX-License-Identifier: GPL-2.0-or-later
#
# A config is only as good as its script and drop-ins, so all are checked together, on the host that
# will run them, before any is placed.
---
- name: Make a folder for the drafts
  ansible.builtin.tempfile:
    state: directory
    prefix: tracectl-drafts.
  register: tracectl_drafts
  changed_when: false
  check_mode: false

- name: Check the drafts, then place them
  block:
    - name: Copy the drafts
      ansible.builtin.copy:
        src: "{{ tracectl_traces }}/"
        dest: "{{ tracectl_drafts.path }}/"
        mode: "0644"
        directory_mode: "0755"
      changed_when: false
      check_mode: false

    - name: Check the drafts
      ansible.builtin.command:
        argv: [find, "{{ tracectl_drafts.path }}", -maxdepth, "1", -name, "*.conf", -type, f,
               -exec, tracectl, check, --config, "{}", +]
      changed_when: false
      check_mode: false

    - name: Place the files
      ansible.builtin.copy:
        src: "{{ tracectl_traces }}/"
        dest: /etc/tracectl/traces.d/
        owner: root
        group: root
        mode: "0644"
        directory_mode: "0755"
      notify: Reload tracectl

    - name: Find the files that are not among the drafts
      ansible.builtin.command:
        argv: [find, ., "!", -type, d, "!", -exec, test, -e, "{{ tracectl_drafts.path }}/{}", ";",
               -print]
        chdir: /etc/tracectl/traces.d
      register: tracectl_others
      when: tracectl_remove_others | bool
      changed_when: false
      check_mode: false

    - name: Remove them
      ansible.builtin.file:
        path: /etc/tracectl/traces.d/{{ item }}
        state: absent
      loop: "{{ tracectl_others.stdout_lines | default([]) }}"
      notify: Reload tracectl

  always:
    - name: Remove the drafts
      ansible.builtin.file:
        path: "{{ tracectl_drafts.path }}"
        state: absent
      changed_when: false
      check_mode: false
