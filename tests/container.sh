# shellcheck shell=bash
# For the tests that need a machine of their own. They run as pid 1 of new namespaces, with no
# network, and see this machine's files through an overlay that goes away with them. Needs root.

# Usage: mount_root WORK MVX. The new root is WORK/layers/root, and WORK/results is its /results.
mount_root() {
  local work=$1 mvx=$2 root=$1/layers/root node
  mkdir -p "$work"/{layers,results}
  mount -t tmpfs none "$work/layers"
  mkdir "$work"/layers/{upper,work,root}
  mount -t overlay none -o "lowerdir=/,upperdir=$work/layers/upper,workdir=$work/layers/work" "$root"
  mount -t proc none "$root/proc"
  mount -t sysfs -o ro none "$root/sys"
  mount --bind -o ro "$root/proc/sys" "$root/proc/sys"
  mount -t tmpfs -o mode=755 none "$root/dev"
  for node in null zero full random urandom tty; do cp -a "/dev/$node" "$root/dev/"; done
  mkdir "$root"/dev/pts "$root/results" "$root/old"
  mkdir -m 1777 "$root/dev/shm"
  mount -t devpts -o newinstance,ptmxmode=666 none "$root/dev/pts"
  ln -s pts/ptmx "$root/dev/ptmx"
  ln -s /proc/self/fd "$root/dev/fd"
  ln -s fd/2 "$root/dev/stderr"
  mount --bind "$work/results" "$root/results"
  install "$mvx" "$root/usr/bin/mvx"
  rm -f "$root/usr/sbin/policy-rc.d"
}

# Usage: enter_root WORK
enter_root() {
  cd "$1/layers/root" || exit
  pivot_root . old
  umount --lazy /old
}
