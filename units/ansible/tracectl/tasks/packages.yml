# SPDX-License-Identifier: GPL-2.0-or-later
---
- name: Find the package manager
  ansible.builtin.setup:
    gather_subset: ["!all", "!min", pkg_mgr]
  when: ansible_facts.pkg_mgr is not defined

- name: Install from the host's repositories
  ansible.builtin.package:
    name: "{{ tracectl_packages }}"
  when: tracectl_packages | length > 0 and tracectl_package_files | length == 0

- name: Install from package files
  ansible.builtin.include_tasks: "{{ tracectl_package_format }}s.yml"
  when: tracectl_package_files | length > 0
