# SPDX-License-Identifier: GPL-2.0-or-later
---
galaxy_info:
  author: tracectl maintainers
  description: Installs tracectl and keeps its always-on traces configured
  license: GPL-2.0-or-later
  min_ansible_version: "2.14"
  platforms:
    - name: Debian
      versions: [bullseye, bookworm, trixie]
    - name: Ubuntu
      versions: [jammy, noble]
    - name: EL
      versions: ["9", "10"]
    - name: Fedora
      versions: [all]
