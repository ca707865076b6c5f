# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# The distribution's libibverbs obsoletes any package named libmana, so no binary package has that
# name. RPM has no diversions, so none shares a path with rdma-core either. The provider takes over
# by pointing mana.driver, a configuration file that updates leave alone, at its own folder.
# CMake is called directly because rpmbuild on other distributions has no macros for it.

%global private %{_libdir}/libmana
%global driver_dir %{_sysconfdir}/libibverbs.d

# The provider fits one layout of libibverbs' private structures. Package versions do not tell which
# that is, since OFED numbers its builds 2601 and so on, but two of the library's symbol versions do:
# the private one, and the newest public one. Each is 0 until the build dependencies are installed.
# They miss only the change in release 45, which the provider finds for itself when it is loaded.
%global verbs_library %(cc -print-file-name=libibverbs.so 2>/dev/null || echo /dev/null)
%define newest() %({ echo 0; grep -saoE '%1[0-9]+' %{verbs_library}; } | grep -oE '[0-9]+$' | sort -n | tail -n 1)
%global verbs_private %{newest IBVERBS_PRIVATE_}
%global verbs_minor %{newest IBVERBS_1[.]}

# Our libmana.so.1 must not be offered to packages that want rdma-core's, and the simulator's files
# are private. Our own packages ask for the provider by name.
%global __provides_exclude_from ^%{_libdir}/(libmana|mana-sim)/
%global __requires_exclude ^libmana(-sim-host)?[.]so

Name:           libmana
Version:        0.3.0
Release:        1%{?dist}
Summary:        A libibverbs provider for the Microsoft Azure Network Adapter
License:        GPL-2.0-only OR BSD-2-Clause
Source0:        libmana-%{version}.tar.gz
ExclusiveArch:  x86_64 aarch64

BuildRequires:  cmake >= 3.20
BuildRequires:  gcc
BuildRequires:  ninja-build
BuildRequires:  pandoc
BuildRequires:  pkgconfig(libibverbs)
BuildRequires:  pkgconfig(libnl-3.0)
BuildRequires:  pkgconfig(libnl-route-3.0)
BuildRequires:  pkgconfig(librdmacm)

%description
A user-space RDMA driver for MANA, a library that drains queue pairs, and tools.

%package provider
Summary:        A libibverbs provider for the Microsoft Azure Network Adapter
Requires:       libibverbs.so.1(IBVERBS_PRIVATE_%{verbs_private})(64bit)
Requires:       libibverbs.so.1(IBVERBS_1.%{verbs_minor})(64bit)
Conflicts:      libibverbs.so.1(IBVERBS_1.%(expr %{verbs_minor} + 1))(64bit)
Requires:       sed
Requires(postun): sed

%description provider
A user-space RDMA driver for MANA that completes every work request, and adds
shared receive queues, datagrams and inline data in software. While this package
is installed it is used in place of the MANA provider of libibverbs.

%package devel
Summary:        Development files for manadv
Requires:       libmana-provider%{?_isa} = %{version}-%{release}
Requires:       pkgconfig(libibverbs)

%description devel
The header of manadv, the direct interface to MANA. To use it in place of
rdma-core's, put %{private}/pkgconfig in PKG_CONFIG_PATH.

%package -n libibverbs-drain
Summary:        A library for draining RDMA queue pairs

%description -n libibverbs-drain
ibv_drain_qp() and its siblings retire every work request of a queue pair, so
that its buffers can be freed. They work on any verbs device.

%package -n libibverbs-drain-devel
Summary:        Development files for libibverbs-drain
Requires:       libibverbs-drain%{?_isa} = %{version}-%{release}
Requires:       pkgconfig(libibverbs)

%description -n libibverbs-drain-devel
The header, pkg-config file and manual pages of libibverbs-drain.

%package -n mana-tools
Summary:        Tools and a simulator for MANA
Requires:       libmana-provider%{?_isa} = %{version}-%{release}

%description -n mana-tools
mana-check tests the provider on a machine's adapters, mana-top shows what its
programs are doing, and mana-env supplies the settings that MPI needs. mana-sim
runs unmodified RDMA programs on a model of the MANA adapter.

%package -n mana-env-login
Summary:        The settings with which MPI uses MANA, at every login
BuildArch:      noarch
Requires:       mana-tools = %{version}-%{release}

%description -n mana-env-login
Runs mana-env at each login, so that a plain mpirun uses the adapter.

%prep
%setup -q

%build
%{?set_build_flags}
cmake -S . -B build -G Ninja -DCMAKE_INSTALL_PREFIX=%{_prefix} -DCMAKE_INSTALL_LIBDIR=%{_lib} \
	-DMANA_PROVIDER_LIBDIR=%{_lib}/libmana -DCMAKE_SKIP_INSTALL_RPATH=ON \
	-DCMAKE_BUILD_TYPE=None -DBUILD_TESTING=OFF -DMANA_WERROR=OFF
cmake --build build %{?_smp_mflags}

%install
DESTDIR=%{buildroot} cmake --install build
mkdir -p %{buildroot}%{_sysconfdir}/ld.so.conf.d
echo %{private} >%{buildroot}%{_sysconfdir}/ld.so.conf.d/00-libmana.conf

# Before release 44, rdma-core has no mana.driver to take over.
mkdir -p %{buildroot}%{driver_dir}
echo driver %{private}/libmana >%{buildroot}%{driver_dir}/libmana.driver

mkdir -p %{buildroot}%{_sysconfdir}/profile.d
mv %{buildroot}%{_datadir}/libmana/mana-env.sh %{buildroot}%{_sysconfdir}/profile.d

# rdma-core-devel has files of these names.
mkdir -p %{buildroot}%{_includedir}/libmana/infiniband %{buildroot}%{private}/pkgconfig
mv %{buildroot}%{_includedir}/infiniband/manadv.h %{buildroot}%{_includedir}/libmana/infiniband
sed -e 's|^prefix=.*|prefix=%{_prefix}|' -e 's|^includedir=.*|includedir=%{_includedir}/libmana|' \
	%{buildroot}%{_libdir}/pkgconfig/libmana.pc >%{buildroot}%{private}/pkgconfig/libmana.pc
rm %{buildroot}%{_libdir}/pkgconfig/libmana.pc %{buildroot}%{_mandir}/man*/manadv*

# This runs when we are installed, and when an update of libibverbs brings the first mana.driver.
%triggerin provider -- libibverbs
if [ -e %{driver_dir}/mana.driver ]; then
	sed -i 's|^driver mana$|driver %{private}/libmana|' %{driver_dir}/mana.driver
fi

%post provider -p /sbin/ldconfig

%postun provider
if [ "$1" = 0 ] && [ -e %{driver_dir}/mana.driver ]; then
	sed -i 's|^driver %{private}/libmana$|driver mana|' %{driver_dir}/mana.driver
fi
/sbin/ldconfig

%post -n libibverbs-drain -p /sbin/ldconfig
%postun -n libibverbs-drain -p /sbin/ldconfig

%files provider
%license COPYING.*
%doc README.md CHANGELOG.md docs/*.md
%config %{_sysconfdir}/ld.so.conf.d/00-libmana.conf
%dir %{driver_dir}
%config %{driver_dir}/libmana.driver
%dir %{private}
%{private}/libmana.so.*
%{private}/libmana-rdmav*.so
%{_datadir}/libmana/
%{_mandir}/man7/libmana.7*

%files devel
%doc providers/mana/man/manadv*.md
%{_includedir}/libmana/
%{private}/libmana.so
%{private}/pkgconfig/

%files -n libibverbs-drain
%license COPYING.*
%{_libdir}/libibverbs-drain.so.*

%files -n libibverbs-drain-devel
%{_includedir}/infiniband/drain.h
%{_libdir}/libibverbs-drain.so
%{_libdir}/pkgconfig/libibverbs-drain.pc
%{_mandir}/man3/ibv_drain_*

%files -n mana-tools
%{_bindir}/mana-*
%{_libdir}/mana-sim/
%{_mandir}/man1/mana-*

%files -n mana-env-login
%config(noreplace) %{_sysconfdir}/profile.d/mana-env.sh

%changelog
* Thu Dec 31 2026 The libmana authors - 0.3.0-1
- Add mana-env and mana-top to mana-tools, and the package mana-env-login.
- See CHANGELOG.md for the other changes and the upgrade steps.

* Sun Dec 27 2026 The libmana authors - 0.2.0-1
- First RPM release.
