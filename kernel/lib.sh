# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# What the kernel scripts share: Debian's source, and building a tree of it against its headers.
# shellcheck source=scripts/lib.sh
. "$(dirname "${BASH_SOURCE[0]}")/../scripts/lib.sh"

patches=("$top"/kernel/patches/*.patch)
# From this patch on, kernel RC QPs work and the test module builds.
first_complete_patch=11
source_package=linux-source-7.3
# All that the series touches, and so all that is built.
mana_paths=(drivers/infiniband/hw/mana drivers/net/ethernet/microsoft/mana include/net/mana
	include/uapi/rdma/mana-abi.h)
checkpatch_paths=(scripts/{checkpatch.pl,const_structs.checkpatch,spelling.txt})

# fetch_source VERSION: unpacks what we need of that version of the source package in $source.
fetch_source() {
	local work=$source.new paths=("${mana_paths[@]}" "${checkpatch_paths[@]}")
	local apt=(apt-get -qq -o Dir::Etc::SourceList="$root/etc/apt/sources.list"
		-o Dir::Etc::SourceParts="$root/etc/apt/sources.list.d" -o Dir::Cache="$work"
		-o Dir::State::Lists="$work/lists" -o Dir::State::Status=/dev/null
		-o APT::Sandbox::User=root -o Acquire::Retries=5 -o Acquire::Languages=none)

	say "Fetching $source_package $1"
	need_packages xz-utils
	rm -rf "$work"
	mkdir -p "$work"/{lists/partial,tree}
	(cd "$work" && "${apt[@]}" update && "${apt[@]}" download "$source_package=$1") >&2 ||
		die "cannot fetch it; if the archive has dropped it, remove $root and try again"
	dpkg-deb --fsys-tarfile "$work"/*.deb | tar -xO "./usr/src/$source_package.tar.xz" |
		xz -dT0 | tar -xC "$work/tree" --strip-components=1 "${paths[@]/#/$source_package/}"
	mv "$work/tree" "$source"
	rm -rf "$work"
}

# need_source: sets $root, $release and $source for the kernel of the virtual machine.
need_source() {
	local version

	need_packages git bubblewrap
	root=$("$top/scripts/vm-root")
	release=$(ls "$root/usr/lib/modules")
	version=$(dpkg-query --admindir="$root/var/lib/dpkg" -W -f '${Version}' \
		"linux-headers-$release")
	source=$cache/kernel/source-$version
	mkdir -p "$cache/kernel"
	exec 9>"$cache/kernel/lock"
	flock 9
	[[ -d $source ]] || fetch_source "$version"
}

# digest FILE...: names a result that depends on those files, these scripts and the kernel.
digest() {
	{ echo "$release" && cat "$top"/kernel/{lib.sh,Kbuild} "$@"; } | sha256sum | cut -c-16
}

# tree_git DIR ARG...: runs git there, with no need for the user to have an identity.
tree_git() {
	git -C "$1" -c user.name="$(git config user.name || echo libmana)" \
		-c user.email="$(git config user.email || echo libmana@localhost)" \
		-c commit.gpgSign=false "${@:2}"
}

# make_tree DIR: makes a repository of the unpatched drivers, whose one commit is tagged "base".
make_tree() {
	mkdir -p "$1"
	tar -cC "$source" "${mana_paths[@]}" | tar -xmC "$1"
	tree_git "$1" init -q -b mana
	tree_git "$1" add .
	tree_git "$1" commit -qm "Import the MANA drivers of Linux $release"
	tree_git "$1" tag base
}

# apply_patches DIR PATCH...
apply_patches() {
	tree_git "$1" am -q "${@:2}" >&2 || die "the series does not apply to Linux $release"
}

# make_modules DIR: builds what has changed in that tree, with W=1. Any warning is a failure.
make_modules() {
	local log

	cmp -s "$top/kernel/Kbuild" "$1/Kbuild" || cp "$top/kernel/Kbuild" "$1"
	# KCFLAGS would come after the kernel's own include path, and its MANA headers would win.
	if ! log=$("$top/scripts/vm-root" run "$1" -- make -s -j "$(nproc)" \
		-C "/usr/src/linux-headers-$release" M="$1" W=1 KCFLAGS=-g0 \
		CONFIG_DEBUG_INFO_BTF_MODULES= \
		NOSTDINC_FLAGS="-nostdinc -I$1/include -I$1/include/uapi" modules 2>&1 9>&-) ||
		[[ -n $log ]]; then
		die "the modules do not build cleanly:"$'\n'"$log"
	fi
}

# checkout_series COUNT: brings $tree to the first COUNT patches. Files that stay the same keep
# their times, so that make rebuilds only what those patches touch.
checkout_series() {
	local scratch=$cache/kernel/scratch

	tree=$source.build
	rm -rf "$scratch"
	make_tree "$scratch"
	apply_patches "$scratch" "${patches[@]:0:$1}"
	[[ -d $tree/.git ]] || git init -q -b mana "$tree"
	tree_git "$tree" fetch -q --no-tags "$scratch" mana
	tree_git "$tree" checkout -qf --detach FETCH_HEAD
	rm -rf "$scratch"
}

# need_modules COUNT: sets $modules to a folder with the modules as of the first COUNT patches.
need_modules() {
	local test_files=() built=(drivers/net/ethernet/microsoft/mana/mana.ko
		drivers/infiniband/hw/mana/mana_ib.ko)

	if (($1 >= first_complete_patch)); then
		test_files=("$top"/kernel/test/*)
		built+=(test/mana_ib_test.ko)
	fi
	modules=$cache/kernel/modules-$1-$(digest "${patches[@]:0:$1}" "${test_files[@]}")
	if [[ ! -d $modules ]]; then
		say "Building the modules with $1 of ${#patches[@]} patches"
		checkout_series "$1"
		rm -f "$tree/test/Kbuild"
		((${#test_files[@]} == 0)) || install -CDm644 -t "$tree/test" "${test_files[@]}"
		make_modules "$tree"
		install -Dm644 -t "$modules.new" "${built[@]/#/$tree/}"
		mv "$modules.new" "$modules"
	fi
	touch "$modules"
	find "$cache/kernel" -maxdepth 1 -name 'modules-*' -mtime +7 -exec rm -rf {} +
}
