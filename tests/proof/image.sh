# shellcheck shell=bash
# Makes the virtual machine's first disk. Needs ROOT, the checkout, and runs in the cache folder.
# Packages are unpacked here in a chroot, because an emulated CPU takes ten times as long.

OLD_RELEASE=ad8e0b1
AUTHORITIES=/etc/ssl/registries.pem
MACHINE_PACKAGES=(linux-image-cloud-amd64 systemd-sysv udev dbus apparmor openssh-server iproute2 docker.io)
# These would reach the network, or change packages, by themselves.
MASKED=(apt-daily.timer apt-daily-upgrade.timer systemd-timesyncd.service)

# inside FOLDER COMMAND...: the mounts are private, so none is left behind.
inside() {
  # shellcheck disable=SC2016
  unshare --mount sh -c 'mount -t proc proc "$0/proc" && exec chroot "$0" "$@"' "$1" \
    env -i PATH=/usr/local/bin:/usr/sbin:/usr/bin HOME=/root DEBIAN_FRONTEND=noninteractive "${@:2}"
}

add_packages() { inside "$1" apt-get -qq install --no-install-recommends "${@:2}" && inside "$1" apt-get clean; }

debian_sources() {
  # shellcheck disable=SC2016
  apt-get indextargets --format 'deb $(REPO_URI) $(RELEASE) main' 'Origin: Debian' "$@" | sort -u
}

debian_mirror() { debian_sources 'Label: Debian' | awk 'NR == 1 { print $2 }'; }

# The guest uses the registries that this machine uses, and trusts the same authorities.
copy_registry_settings() {
  local index=${PIP_INDEX_URL:-$(python3 -m pip config get global.index-url 2>/dev/null || true)}
  install -D -m 644 "${SSL_CERT_FILE:-/etc/ssl/certs/ca-certificates.crt}" "$1$AUTHORITIES"
  debian_sources >"$1/etc/apt/sources.list"
  echo "Acquire::https::CAInfo \"$AUTHORITIES\";" >"$1/etc/apt/apt.conf.d/99registries"
  printf '%s\n' '[global]' "cert = $AUTHORITIES" 'timeout = 180' ${index:+"index-url = $index"} >"$1/etc/pip.conf"
  printf '%s\n' "registry=$(npm config get registry)" "cafile=$AUTHORITIES" audit=false update-notifier=false >"$1/root/.npmrc"
}

# It takes the three variables of the official image that compose.postgres.yaml sets.
make_postgres_image() {
  cp -a "$1" postgres
  add_packages postgres postgresql
  install -d -m 700 postgres/var/lib/postgresql/data
  inside postgres chown postgres: /var/lib/postgresql/data
  install -m 755 "$ROOT/tests/proof/postgres-entrypoint.sh" postgres/entrypoint
  tar -C postgres -cf postgres.tar .
  rm -rf postgres
}

# Debian 12 has only the retired Compose 1, so this one program comes from Debian 13.
add_compose() {
  echo "deb $(debian_mirror) trixie main" >"$1/tmp/trixie.list"
  # shellcheck disable=SC2016
  inside "$1" sh -ec 'cd /tmp; mkdir lists; apt="apt-get -qq -o Dir::Etc::SourceList=/tmp/trixie.list -o Dir::State::Lists=/tmp/lists"
    $apt update; $apt download docker-compose; dpkg-deb -x docker-compose_*.deb /; rm -r /tmp/*'
}

make_image() {
  [[ -d base ]] || { debootstrap --variant=minbase bookworm base.part "$(debian_mirror)" && mv base.part base; }
  rm -rf root postgres
  cp -a base root
  copy_registry_settings root
  printf '#!/bin/sh\nexit 101\n' | install /dev/stdin root/usr/sbin/policy-rc.d # no package starts its server
  inside root apt-get -qq update
  make_postgres_image root

  # shellcheck source=scripts/setup.sh
  source "$ROOT/scripts/setup.sh"
  add_packages root python3-venv "${RUNTIME_PACKAGES[@]%%:*}"
  tar -C root -cf debian.tar . # the container's base image

  add_packages root "${MACHINE_PACKAGES[@]}"
  add_compose root
  inside root npm install --global "@openai/codex@$(jq -r '.dependencies["@openai/codex"]' "$ROOT/tests/clis/package.json")"
  cp "$ROOT/requirements/runtime.txt" root/tmp/
  inside root sh -ec 'python3 -m venv /opt/proof; cd /opt/proof; bin/pip -q install --no-deps -r /tmp/runtime.txt
    bin/pip -q install psutil; rm -rf /root/.cache /root/.npm /tmp/*'
  mv debian.tar postgres.tar root/root/
  git -C "$ROOT" archive --prefix=old/ "$OLD_RELEASE" | tar -C root/root -x

  echo proof >root/etc/hostname
  echo '127.0.0.1 localhost proof' >root/etc/hosts
  echo 'nameserver 10.0.2.3' >root/etc/resolv.conf # QEMU passes questions on to this machine's resolver
  printf '%s\n' '[Match]' 'Name=en*' '[Network]' 'DHCP=ipv4' >root/etc/systemd/network/qemu.network
  inside root systemctl enable systemd-networkd
  inside root systemctl disable docker.service containerd.service # docker.socket starts them when needed
  inside root systemctl mask "${MASKED[@]}"
  [[ -f key ]] || ssh-keygen -q -t ed25519 -N '' -C proof -f key
  install -D -m 600 key.pub root/root/.ssh/authorized_keys
  rm root/usr/sbin/policy-rc.d

  cp -L root/vmlinuz root/initrd.img .
  rm -f image.raw
  mke2fs -q -t ext4 -d root image.raw 20G
  qemu-img create -q -f qcow2 -b image.raw -F raw image.qcow2
  rm -rf root
}
