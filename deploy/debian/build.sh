#!/usr/bin/env bash
# Makes a Debian package of an unpacked release, and prints its file's name. release.sh calls it.
#
#   build.sh RELEASE VERSION ARCHITECTURE FOLDER
set -euo pipefail
release=$1 version=${2#v} architecture=$3 folder=$4
# To dpkg, a tilde is what sorts 1.0.0-rc.1 before 1.0.0.
version=${version//-/'~'}
here=$(dirname "$0")
maintainer=$(git log -1 --format='%cn <%ce>')
SOURCE_DATE_EPOCH=$(git log -1 --format=%ct)
export SOURCE_DATE_EPOCH

root=$(mktemp -d)
trap 'rm -rf "$root"' EXIT
chmod 755 "$root"
manual=$root/usr/share/doc/fanlog
mkdir -p "$root"/{DEBIAN,etc/fanlog,lib/systemd/system,usr/bin} "$manual"

cp -R "$release/." "$manual"
mv "$manual/fanlog" "$root/usr/bin"
install -m 644 "$here"/{env,fanlog.yaml} "$root/etc/fanlog"
install -m 755 "$here"/{postinst,prerm,postrm} "$root/DEBIAN"
install -D -m 644 "$here/lintian-overrides" "$root/usr/share/lintian/overrides/fanlog"
printf '/etc/fanlog/%s\n' env fanlog.yaml >"$root/DEBIAN/conffiles"
sed -e 's|/usr/local/bin/|/usr/bin/|' -e 's|^DynamicUser=yes$|User=fanlog|' -e 's|docs/deploy.md|/usr/share/doc/fanlog/&|' \
	"$here/../fanlog.service" >"$root/lib/systemd/system/fanlog.service"

cat "$release/LICENSE" - >"$manual/copyright" <<EOF

The licences of the libraries in the program are in /usr/share/doc/fanlog/licenses.
EOF

gzip -9n >"$manual/changelog.gz" <<EOF
fanlog ($version) stable; urgency=medium

  * See CHANGELOG.md in this folder.

 -- $maintainer  $(git log -1 --format=%cD)
EOF

cat >"$root/DEBIAN/control" <<EOF
Package: fanlog
Version: $version
Architecture: $architecture
Maintainer: $maintainer
Installed-Size: $(du -sk "$root" | cut -f1)
Depends: adduser, procps
Recommends: ca-certificates
Section: net
Priority: optional
Description: message broker with topics, durable queues and logs
 fanlog stores a message once, and gives every subscriber a queue of its own.
 HTTP, Redis, MQTT, Kafka and AMQP clients all reach the same topics.
 It runs alone or as a cluster.
EOF

(cd "$root" && find lib usr -type f -print0 | sort -z | xargs -0 md5sum >DEBIAN/md5sums)

name=fanlog_${version}_$architecture.deb
dpkg-deb --root-owner-group -Zxz --build "$root" "$folder/$name" >/dev/null
echo "$name"
