#!/usr/bin/env bash
# Makes the .deb and the tarball in dist/. The same commit and binary give the same bytes.
# Usage: package.sh MVX, from the root of the checkout
set -euo pipefail
umask 022

VERSION=$(sed -n 's/.*kVersion = "\(.*\)";/\1/p' mvx/version.h)
readonly MVX=$1 NAME=mvx-${VERSION:?is not in mvx/version.h}-linux-x86_64
readonly DEB=dist/mvx_${VERSION}_amd64.deb TARBALL=dist/$NAME.tar.gz
: "${SOURCE_DATE_EPOCH:=$(git log -1 --format=%ct 2>/dev/null || date +%s)}"
export SOURCE_DATE_EPOCH

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# dpkg-shlibdeps insists on a source package's control file, but needs nothing from it.
library_dependencies() {
  mkdir "$work/debian"
  touch "$work/debian/control"
  (cd "$work" && dpkg-shlibdeps -O deb/usr/bin/mvx) | sed -n 's/^shlibs:Depends=//p'
}

make_deb() {
  local root=$work/deb depends size
  mkdir -p "$root/DEBIAN"
  cp -a "$work/$NAME" "$root/usr"
  # Debian's zsh looks for site-functions under /usr/local only.
  mv "$root"/usr/share/zsh/{site-functions,vendor-completions}
  depends=$(library_dependencies)
  size=$(du --summarize --apparent-size --block-size=1K "$root/usr" | cut -f1)
  sed "s/@VERSION@/$VERSION/; s/@DEPENDS@/${depends:?}/; s/@SIZE@/$size/" packaging/control.in \
    >"$root/DEBIAN/control"
  (cd "$root" && find usr -type f -print0 | LC_ALL=C sort -z | xargs -0 md5sum) \
    >"$root/DEBIAN/md5sums"
  dpkg-deb --root-owner-group --build "$root" "$DEB" >/dev/null
}

packaging/stage.sh "$MVX" "$work/$NAME"
mkdir -p dist
rm -f dist/mvx_*.deb dist/mvx-*.tar.gz
make_deb
tar --create --gzip --file="$TARBALL" --directory="$work" --sort=name --owner=0 --group=0 \
  --numeric-owner --mtime="@$SOURCE_DATE_EPOCH" "$NAME"
printf 'dev: made %s\n' "$DEB" "$TARBALL"
