# SPDX-License-Identifier: GPL-2.0-or-later
#
# --define 'kernel_release RELEASE'   also package a prebuilt module for that kernel
# --define 'kernel_headers FOLDER'    if its headers are not in /usr/src/kernels
# --define 'module_sign_key FILE'     sign it; module_sign_cert names the certificate
# --without programs                  package only that module

%bcond_without programs

# Neither EL nor EPEL has Zydis.
%if 0%{?rhel}
%bcond_without bundled_zydis
%else
%bcond_with bundled_zydis
%endif
%{!?zydis_version:%global zydis_version 4.1.1}

%if %{without programs}
%global debug_package %{nil}
%endif

# SELinux lets a service leave systemd's own domain only if its program is in libexec or bin.
%global settings %{shrink: PREFIX=%{_prefix} LIBEXECDIR=%{_libexecdir}/%{name}
    UNITDIR=%{_unitdir} WERROR= %{?with_bundled_zydis:ZYDIS=zydis-%{zydis_version}}}
%global units tracectld.socket tracectld.service
%global finish_upgrade %{_libexecdir}/%{name}/finish-upgrade

Name:           tracectl
Version:        0.2.0
Release:        1%{?dist}
Summary:        Tracer that runs SystemTap scripts without a compiler
License:        GPL-2.0-or-later%{?with_bundled_zydis: AND MIT}
Source0:        %{name}-%{version}.tar.gz
%if %{with bundled_zydis}
# From: git clone --recursive --branch v%%{zydis_version} https://github.com/zyantific/zydis
Source1:        zydis-%{zydis_version}.tar.gz
%endif
ExclusiveArch:  x86_64 aarch64

BuildRequires:  gcc
BuildRequires:  make
%if %{with programs}
# For libiberty's demangler, which exists only as an archive.
BuildRequires:  binutils-devel
BuildRequires:  binutils-static
BuildRequires:  pkgconfig(json-c)
BuildRequires:  pkgconfig(libdebuginfod)
BuildRequires:  pkgconfig(libdw)
BuildRequires:  pkgconfig(libelf)
BuildRequires:  pkgconfig(libgcrypt)
BuildRequires:  pkgconfig(liblzma)
BuildRequires:  pkgconfig(libnl-genl-3.0)
BuildRequires:  pkgconfig(libseccomp) >= 2.5
BuildRequires:  pkgconfig(libsystemd) >= 247
BuildRequires:  pkgconfig(libzstd)
BuildRequires:  systemd-rpm-macros
%if %{with bundled_zydis}
Provides:       bundled(zydis) = %{zydis_version}
%else
BuildRequires:  zydis-devel >= 4
%endif
%endif
%if %{defined kernel_release} && %{undefined kernel_headers}
%global kernel_headers %{_usrsrc}/kernels/%{kernel_release}
BuildRequires:  kernel-devel-uname-r = %{kernel_release}
%endif

Requires:       kmod
Requires:       systemd >= 247
Requires(post): systemd
Requires(preun): coreutils
Requires(preun): kmod
Requires(preun): systemd
Recommends:     %{name}-kmod = %{version}
Recommends:     elfutils-debuginfod-client
Suggests:       %{name}-dkms

%description
tracectl runs SystemTap scripts on a live machine that has no compiler and no
kernel headers. A daemon translates each script to checked bytecode, which one
kernel module runs as native code. Output, with kernel and user backtraces,
goes to the terminal or the journal.

This package has the command, the daemon and the script library. The kernel
module is in tracectl-dkms, or in a kmod-tracectl package for one kernel.

%package dkms
Summary:        Source of the tracectl kernel module, for DKMS
License:        GPL-2.0-or-later
BuildArch:      noarch
Provides:       %{name}-kmod = %{version}
Requires:       dkms
Requires:       openssl
Requires(preun): dkms
Requires(posttrans): dkms
Conflicts:      kmod-%{name}

%description dkms
This package has the source of the kernel module of tracectl. DKMS builds it
for each kernel whose headers are installed, and signs it with the machine's
DKMS key.

%package stap
Summary:        The stap command, as another name of tracectl
License:        GPL-2.0-or-later
BuildArch:      noarch
Requires:       %{name} = %{version}-%{release}
Conflicts:      systemtap-client
Conflicts:      systemtap-devel
Conflicts:      systemtap-runtime

%description stap
This package makes tracectl stap, staprun and stap-merge, for scripts and tools
that call those commands. Under these names it takes their options and has
their exit codes.

%if %{defined kernel_release}
# It would take the module's signature off. The programs are stripped with their debug info.
%global __brp_strip %{nil}
%global module_folder /lib/modules/%{kernel_release}
%global module_settings %{shrink: KDIR=%{kernel_headers} MODULE_STRIP=1
    MODULE_SIGN_KEY=%{?module_sign_key} MODULE_SIGN_CERT=%{?module_sign_cert}}

%package -n kmod-%{name}-%{kernel_release}
Summary:        The tracectl kernel module, prebuilt for one kernel
License:        GPL-2.0-or-later
Provides:       %{name}-kmod = %{version}
Provides:       kmod-%{name} = %{version}-%{release}
Requires(post): kmod
Requires(postun): kmod

%description -n kmod-%{name}-%{kernel_release}
This package has the kernel module of tracectl, for hosts with no compiler. It
is built for Linux %{kernel_release}.
%endif

%prep
%setup -q %{?with_bundled_zydis:-a 1}
%if %{with bundled_zydis}
cp -p zydis-%{zydis_version}/LICENSE LICENSE.zydis
%endif

%build
%if %{with programs}
%set_build_flags
%make_build %{settings} V=1 all
%endif
%if %{defined kernel_release}
env -u CFLAGS -u CPPFLAGS -u LDFLAGS make %{?_smp_mflags} %{module_settings} module
%endif

%install
%if %{with programs}
%set_build_flags
make %{settings} DESTDIR=%{buildroot} install-programs install-data install-module-source
install -d %{buildroot}%{_sysconfdir}/%{name}/traces.d
protocol=$(sed -n 's/^.define TC_PROTOCOL_VERSION //p' uapi/tracectl.h)
sed "s/@PROTOCOL@/$protocol/" rpm/finish-upgrade |
    install -m 755 /dev/stdin %{buildroot}%{finish_upgrade}
sed 's/.MODULE_VERSION./%{version}/' debian/tracectl-dkms.dkms |
    install -m 644 /dev/stdin %{buildroot}%{_usrsrc}/%{name}-%{version}/dkms.conf
install -d %{buildroot}%{_mandir}/man8
for name in stap stap-merge staprun; do
    ln -s %{name} %{buildroot}%{_bindir}/$name
done
echo '.so man1/%{name}.1' >%{buildroot}%{_mandir}/man1/stap.1
ln -s stap.1 %{buildroot}%{_mandir}/man1/stap-merge.1
ln -s ../man1/stap.1 %{buildroot}%{_mandir}/man8/staprun.8
%endif
%if %{defined kernel_release}
env -u CFLAGS -u CPPFLAGS -u LDFLAGS make %{module_settings} DESTDIR=%{buildroot} install-module
%endif

%check
# The rest of the suite boots guests, which it makes from Debian's archive.
%if %{with programs}
test "$(build/tracectl attach --runtime=user -e 'probe oneshot { print(6 * 7) }')" = 42
%endif

%if %{with programs}
%post
systemd-sysusers %{name}.conf || :
%systemd_post %{units}

%preun
# Traces outlive the daemon, as an upgrade needs; after an erasure nothing could stop them.
leaves_the_running_system=
if [ $1 -eq 0 ] && [ -d /run/systemd/system ] && [ -d /sys/module/%{name} ]; then
    leaves_the_running_system=yes
    timeout 60 tracectl detach --all || :
fi
%systemd_preun %{units}
if [ -n "$leaves_the_running_system" ]; then
    tracectl detach --all --force || :
    systemctl stop tracectl-probation.service || :
    rmmod %{name} || echo "The module %{name} stays loaded until the next boot." >&2
fi

%postun
%systemd_postun %{units}

%posttrans
%{finish_upgrade} --restart || :

%preun dkms
dkms remove -m %{name} -v %{version} --all || :

%posttrans dkms
# Only now has the old package, which may be of the same version, removed its module.
dkms add -m %{name} -v %{version} || :
for headers in /lib/modules/*/build; do
    [ ! -d "$headers" ] ||
        dkms install -m %{name} -v %{version} -k "$(basename "$(dirname "$headers")")" || :
done
[ ! -x %{finish_upgrade} ] || %{finish_upgrade} || :

%files
%license LICENSE %{?with_bundled_zydis:LICENSE.zydis}
%doc %{_docdir}/%{name}/
%dir %{_sysconfdir}/%{name}
%dir %{_sysconfdir}/%{name}/traces.d
%{_bindir}/%{name}
%{_libexecdir}/%{name}/
%{_prefix}/lib/%{name}/
%{_datadir}/%{name}/
%dir %{_datadir}/ansible
%dir %{_datadir}/ansible/roles
%{_datadir}/ansible/roles/%{name}/
%dir %{_datadir}/bash-completion
%dir %{_datadir}/bash-completion/completions
%{_datadir}/bash-completion/completions/%{name}
%{_journalcatalogdir}/%{name}.catalog
%{_sysusersdir}/%{name}.conf
%{_unitdir}/tracectl-companion.socket
%{_unitdir}/tracectl-companion@.service
%{_unitdir}/tracectl-probation.service
%{_unitdir}/tracectld.service
%{_unitdir}/tracectld.socket
%{_mandir}/man1/%{name}.1*
%{_mandir}/man5/%{name}.conf.5*
%{_mandir}/man8/tracectld.8*

%files dkms
%license LICENSE
%doc docs/install.md
%{_usrsrc}/%{name}-%{version}/

%files stap
%{_bindir}/stap
%{_bindir}/stap-merge
%{_bindir}/staprun
%{_mandir}/man1/stap.1*
%{_mandir}/man1/stap-merge.1*
%{_mandir}/man8/staprun.8*
%endif

%if %{defined kernel_release}
%post -n kmod-%{name}-%{kernel_release}
# A kernel that is installed later makes its own index.
[ ! -e %{module_folder}/modules.dep ] || depmod %{kernel_release} || :

%postun -n kmod-%{name}-%{kernel_release}
[ $1 -gt 0 ] || [ ! -e %{module_folder}/modules.dep ] || depmod %{kernel_release} || :

%posttrans -n kmod-%{name}-%{kernel_release}
[ ! -x %{finish_upgrade} ] || %{finish_upgrade} || :

%files -n kmod-%{name}-%{kernel_release}
%license LICENSE
%doc docs/install.md
%dir %{module_folder}/extra
%{module_folder}/extra/%{name}.ko
%endif

%changelog
* Fri Jan 01 2027 tracectl maintainers <maintainers@tracectl.invalid> - 0.2.0-1
- First packages
