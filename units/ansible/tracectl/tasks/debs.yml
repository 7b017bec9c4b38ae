# SPDX-License-Identifier: GPL-2.0-or-later
---
- name: Copy the package files
  ansible.builtin.copy:
    src: "{{ item }}"
    dest: /var/cache/tracectl-packages/
    mode: "0644"
    directory_mode: "0755"
  loop: "{{ tracectl_debs }}"

- name: Install them together
  ansible.builtin.apt:
    deb: "{{ tracectl_debs | map('basename') | map('regex_replace', '^', '/var/cache/tracectl-packages/') | join(',') }}"
