#!/usr/bin/env bash
# Makes the certificates and the admin's password that compose.yaml and kubernetes.yaml need.
#
#   deploy/secrets.sh FOLDER [HOST...]
#
# Each HOST is a further DNS name at which clients reach the cluster. A second run renews
# the certificates, and keeps the authorities, the keys and the password.
set -euo pipefail
if [ $# = 0 ] || [[ $1 == -* ]]; then
	echo "usage: $0 FOLDER [HOST...]" >&2
	exit 2
fi
umask 077
mkdir -p "$1"
cd "$1"
shift
# Compose mounts files with their modes, for another user to read. So the folder is what keeps others out.
chmod 700 .

key() { [ -f "$1.key" ] || openssl genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-256 -out "$1.key"; }

# certificate NAME USES NAMES makes NAME.pem, signed by the authority NAME-ca.pem.
certificate() {
	key "$1-ca"
	[ -f "$1-ca.pem" ] || openssl req -x509 -key "$1-ca.key" -subj "/CN=fanlog $1 authority" -days 3650 -out "$1-ca.pem" \
		-addext keyUsage=critical,keyCertSign
	key "$1"
	openssl req -x509 -key "$1.key" -subj "/CN=fanlog $1" -days 825 -CA "$1-ca.pem" -CAkey "$1-ca.key" -out "$1.pem" \
		-addext basicConstraints=CA:FALSE -addext "extendedKeyUsage=$2" -addext "subjectAltName=$3"
	chmod 644 "$1.key" "$1.pem" "$1-ca.pem"
}

nodes=DNS:fanlog-0,DNS:fanlog-1,DNS:fanlog-2
hosts=$nodes,IP:127.0.0.1
for host in localhost fanlog {fanlog,'*.fanlog-nodes'}.fanlog.svc{,.cluster.local} "$@"; do
	hosts+=,DNS:$host
done
certificate raft serverAuth,clientAuth "$nodes"
certificate tls serverAuth "$hosts"

[ -f admin.env ] || echo "FANLOG_ADMIN_PASSWORD=$(openssl rand -hex 24)" >admin.env
echo "Clients trust $PWD/tls-ca.pem. The password of the user admin is in $PWD/admin.env."
