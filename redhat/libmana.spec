# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# RPM has no diversions, so nothing here shares a path with rdma-core. The provider takes over by
# pointing mana.driver, a configuration file that updates leave alone, at its own folder.
# CMake is called directly because rpmbuild on other distributions has no macros for it.

%global private %{_libdir}/libmana
%global driver_file %{_sysconfdir}/libibverbs.d/mana.driver
# libibverbs has changed its private layouts without changing their version, so pin its release.
%global verbs_release %(v=$(pkg-config --modversion libibverbs 2>/dev/null | cut -d. -f3); echo ${v:-0})
# libibverbs' package goes on providing libmana.so.1, and the simulator's preload is private.
%global __provides_exclude_from ^%{_libdir}/(libmana|mana-sim)/

Name:           libmana
Version:        0.1.0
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
BuildRequires:  pkgconfig(librdmacm)
Requires:       libibverbs%{?_isa} >= %{verbs_release}
Requires:       libibverbs%{?_isa} < %(expr %{verbs_release} + 1)
Requires(post): libibverbs, sed
Requires(postun): sed

%description
A user-space RDMA driver for MANA that completes every work request, and adds
shared receive queues and inline data in software. While this package is
installed it is used in place of the MANA provider of libibverbs.

%package devel
Summary:        Development files for manadv
Requires:       %{name}%{?_isa} = %{version}-%{release}
Requires:       rdma-core-devel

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
Requires:       rdma-core-devel

%description -n libibverbs-drain-devel
The header, pkg-config file and manual pages of libibverbs-drain.

%package -n mana-tools
Summary:        A simulator and a self-check for MANA
Requires:       %{name}%{?_isa} = %{version}-%{release}

%description -n mana-tools
mana-sim runs unmodified RDMA programs on a model of the MANA adapter.
mana-check tests the provider on the adapters that a machine has.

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

# rdma-core-devel has files of these names.
mkdir -p %{buildroot}%{_includedir}/libmana/infiniband %{buildroot}%{private}/pkgconfig
mv %{buildroot}%{_includedir}/infiniband/manadv.h %{buildroot}%{_includedir}/libmana/infiniband
sed -e 's|^prefix=.*|prefix=%{_prefix}|' -e 's|^includedir=.*|includedir=%{_includedir}/libmana|' \
	%{buildroot}%{_libdir}/pkgconfig/libmana.pc >%{buildroot}%{private}/pkgconfig/libmana.pc
rm %{buildroot}%{_libdir}/pkgconfig/libmana.pc %{buildroot}%{_mandir}/man*/manadv*

%post
if [ -e %{driver_file} ]; then
	sed -i 's|^driver mana$|driver %{private}/libmana|' %{driver_file}
else
	echo "libmana: this libibverbs has no MANA provider to take over from. To use ours, run:" >&2
	echo "  echo driver %{private}/libmana >%{driver_file}" >&2
fi
/sbin/ldconfig

%postun
if [ "$1" = 0 ] && [ -e %{driver_file} ]; then
	sed -i 's|^driver %{private}/libmana$|driver mana|' %{driver_file}
fi
/sbin/ldconfig

%post -n libibverbs-drain -p /sbin/ldconfig
%postun -n libibverbs-drain -p /sbin/ldconfig

%files
%license COPYING.*
%doc README.md docs/*.md
%config %{_sysconfdir}/ld.so.conf.d/00-libmana.conf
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

%changelog
* Fri Dec 25 2026 The libmana authors - 0.1.0-1
- First release.
