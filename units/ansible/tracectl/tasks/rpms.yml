# SPDX-License-Identifier: GPL-2.0-or-later
---
- name: Copy the package files
  ansible.builtin.copy:
    src: "{{ item }}"
    dest: /var/cache/tracectl-packages/
    mode: "0644"
    directory_mode: "0755"
  loop: "{{ tracectl_rpms }}"

# Ansible's dnf module takes unsigned files only if it checks no signature of their dependencies
# either. The command follows the host's own gpgcheck and localpkg_gpgcheck.
- name: Install them together
  ansible.builtin.command:
    argv: "{{ ['dnf', '--assumeyes', 'install'] + tracectl_rpms | map('basename') | map('regex_replace', '^', '/var/cache/tracectl-packages/') | list }}"
  environment:
    LC_ALL: C.UTF-8
  register: tracectl_dnf
  changed_when: "'Nothing to do' not in tracectl_dnf.stdout + tracectl_dnf.stderr"
