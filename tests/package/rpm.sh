# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# Building and installing RPMs in a builder system. Each set of packages is a folder in $rpms.
# shellcheck source=tests/package/checks.sh
. "$(dirname "${BASH_SOURCE[0]}")/checks.sh"

export MANA_BUILD=/usr
rpms=$scratch/rpms
lib=$(rpm --eval %_libdir)
# A Red Hat system has these already.
mkdir -p "$lib/pkgconfig" /usr/share/licenses /etc/profile.d

# build_set NAME RPMBUILD-ARG...
build_set() {
	# Debian's RPM does not know that the build dependencies are installed.
	rpmbuild --nodeps -D "_topdir $scratch/rpmbuild" -D "_rpmdir $rpms/$1" \
		-D '_build_name_fmt %%{NAME}-%%{VERSION}.rpm' "${@:2}"
}

# build_rpms SOURCE-FOLDER NAME
build_rpms() {
	local stem

	stem=$(rpmspec -q --srpm --qf '%{name}-%{version}' "$1/redhat/libmana.spec")
	tar -czf "$scratch/$stem.tar.gz" --transform "s,^$1,$stem,S" --exclude stand-ins.spec "$1"
	build_set "$2" -D 'optflags -O0' -D 'debug_package %{nil}' -tb "$scratch/$stem.tar.gz"
}

# make_stand_ins NAME VERSION HAS-MANA [SED-SCRIPT]: stand-ins.spec describes the last three.
make_stand_ins() {
	build_set "$1" --quiet -D "verbs_version $2" -D "has_mana $3" -D "verbs_edit ${4:-b}" \
		-bb "$(dirname "${BASH_SOURCE[0]}")/stand-ins.spec"
}

install_rpms() {
	rpm --upgrade "$@"
}

erase_ours() {
	rpm --erase libmana-{provider,devel} libibverbs-drain{,-devel} mana-{tools,env-login}
}

# expect_driver_file DRIVER: rdma-core's mana.driver names that driver.
expect_driver_file() {
	local line

	line=$(</etc/libibverbs.d/mana.driver)
	[[ $line == "driver $1" ]] || fail "mana.driver says '$line', not 'driver $1'"
}
