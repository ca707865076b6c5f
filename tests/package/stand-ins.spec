# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# Stands in for the packages of a Red Hat system, so that RPM can check our dependencies on Debian.
# The libraries are Debian's own; these packages only describe them. Define:
#   verbs_version   the version of the libibverbs package
#   verbs_edit      a sed script for the symbol versions that it provides
#   has_mana        1 if it has a MANA provider, or 0

%global driver_file %{_sysconfdir}/libibverbs.d/mana.driver
%global libraries /sbin/ldconfig -p | grep -o '/.*/.*'
%global list_provides %{_rpmconfigdir}/elfdeps --provides

Name:           system
Version:        1
Release:        1
Summary:        Everything but libibverbs
License:        GPL-2.0-only OR BSD-2-Clause
Provides:       /bin/sh /sbin/ldconfig /usr/bin/pkg-config sed rtld(GNU_HASH) pkgconfig(libibverbs)
Provides:       %(%{libraries} | grep -v 'libibverbs\|libmana' | %{list_provides} | xargs)

%description
%{summary}.

%package -n libibverbs
Version:        %{verbs_version}
Summary:        What rdma-core's package says of itself
Provides:       %(%{libraries} | grep -F libibverbs.so.1 | %{list_provides} | sed '%{verbs_edit}' | xargs)
%if %{has_mana}
Provides:       libmana.so.1()(64bit) libmana.so.1(MANA_1.0)(64bit)
Provides:       libmana = %{verbs_version}-%{release}
Obsoletes:      libmana < %{verbs_version}-%{release}
%endif

%description -n libibverbs
%{summary}.

%install
mkdir -p %{buildroot}%{_sysconfdir}/libibverbs.d
%if %{has_mana}
echo driver mana >%{buildroot}%{driver_file}
%endif

%files

%files -n libibverbs
%if %{has_mana}
%config(noreplace) %{driver_file}
%endif
