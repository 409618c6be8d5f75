#!/bin/bash
# Proves the image's set-up without Docker: as root, `docker/check.sh NEW_FOLDER`. Needs debootstrap, dcmtk, curl,
# Docker Compose, and ports 4242 and 8042. It runs setup.sh in a fresh Debian 13, and sends an image to the result.
set -euo pipefail
[ -n "${UNSHARED:-}" ] || UNSHARED=1 exec unshare --mount "$0" "$@"
here=$(dirname "$(readlink -f "$0")")
mkdir "$1"
root=$(readlink -f "$1")
export RETINA_ADMIN_PASSWORD=$RANDOM$RANDOM$RANDOM$RANDOM

compose=(docker compose)
! command -v docker-compose >/dev/null || compose=(docker-compose)
"${compose[@]}" -f "$here/compose.yaml" config --quiet
"${compose[@]}" -f "$here/compose.yaml" -f "$here/compose.gpu.yaml" config --quiet
ORTHANC_ADMIN_PASSWORD=a ORTHANC_RETINA_PASSWORD=b ORTHANC_INDEX_PASSWORD=c \
  "${compose[@]}" -f "$here/orthancteam/compose.yaml" --profile install config --quiet

debootstrap --variant=minbase trixie "$root"
mount -t proc proc "$root/proc"
mount --rbind /sys "$root/sys"
mount --rbind /dev "$root/dev"
mkdir "$root/source"
sed -n 's/^!//p' "$here/Dockerfile.dockerignore" | tar -C "$here/.." -c -T - | tar -C "$root/source" -x
mount --bind -o ro "$root/source" "$root/source"
cp /etc/hosts "$root/etc/"
cp /etc/ssl/certs/ca-certificates.crt "$root/host.crt" # the host may trust a proxy that inspects TLS
inside=(env -i PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin)
"${inside[@]}" HOME=/root PIP_CERT=/host.crt NODE_EXTRA_CA_CERTS=/host.crt chroot "$root" sh /source/docker/setup.sh /source cpu

# From here on, all is as the Dockerfile and Compose say: the user, the environment, and what may be written.
instruction() { sed -n "s/^$1 //p" "$here/Dockerfile"; }
mount --bind "$root/data" "$root/data"
mount -t tmpfs tmpfs "$root/tmp"
mount --rbind "$root" "$root"
mount -o remount,bind,ro "$root"
read -ra environment <<<"$(instruction ENV)"
read -ra command <<<"$({ instruction ENTRYPOINT; instruction CMD; } | tr -d '[]",' | xargs)"
inside+=("${environment[@]}" HOME=/data "RETINA_ADMIN_PASSWORD=$RETINA_ADMIN_PASSWORD" chroot "--userspec=$(instruction USER)" "$root")
"${inside[@]}" /opt/orthanc-retina/bin/python -c '
from orthanc_plugin.demo.samples import SAMPLES
SAMPLES["Synthetic fundus photograph"]()[0].save_as("/tmp/photograph.dcm", enforce_file_format=True)'
"${inside[@]}" "${command[@]}" &
trap 'kill $!; wait' EXIT

eventually() {
  for _ in {1..120}; do "$@" >/dev/null 2>&1 && return; sleep 1; done
  echo "It never happened: $*" >&2
  return 1
}
get() { curl -fsS --noproxy '*' -u "admin:$RETINA_ADMIN_PASSWORD" "http://127.0.0.1:8042$1"; }
is_analysed() { get /retina/api/outcomes | grep -q '"status":"analyzed".*Hard exudate: [1-9]'; }

eventually "${inside[@]}" sh -c "$(instruction HEALTHCHECK | sed 's/.*CMD //')"
/usr/bin/storescu -aet STORESCU -aec RETINA 127.0.0.1 4242 "$root/tmp/photograph.dcm"
eventually is_analysed
get /statistics | grep -q '"CountInstances" : 4'
get /retina/viewer/ >/dev/null
[ "$(curl -s --noproxy '*' -o /dev/null -w '%{http_code}' http://127.0.0.1:8042/retina/)" = 401 ]
"${inside[@]}" orthanc-retina doctor --data-dir /data --config /etc/orthanc-retina/retina.toml
echo "The image's set-up works. Delete $root when you are done with it."
