# SPDX-License-Identifier: GPL-2.0-or-later
---
tracectl_package_format: "{{ 'deb' if ansible_facts.pkg_mgr == 'apt' else 'rpm' }}"
tracectl_package_files: "{{ tracectl_debs if tracectl_package_format == 'deb' else tracectl_rpms }}"
