#!/usr/bin/env bash
# Builds a release archive for each platform, and their SHA256SUMS, in ./dist.
#
#   git tag v1.0.0 && deploy/release.sh
#   deploy/release.sh linux/arm64
set -euo pipefail
cd "$(dirname "$0")/.."
[ $# -gt 0 ] || set -- {linux,darwin,windows}/{amd64,arm64}

if [ -n "$(git status --porcelain)" ]; then
	echo "the checkout has changes, which no version would name: commit them, or build in a fresh clone" >&2
	exit 1
fi

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
mkdir -p dist
export CGO_ENABLED=0

for platform; do
	export GOOS=${platform%/*} GOARCH=${platform#*/}
	go build -buildvcs=true -trimpath -ldflags=-s -o "$stage/new/" ./cmd/fanlog

	# Go stamps the binary with the commit's tag, or else with its time and hash.
	version=$(go version -m "$stage"/new/fanlog* | awk '$1 == "mod" { print $3 }')
	name=fanlog-$version-$GOOS-$GOARCH
	mv "$stage/new" "$stage/$name"
	git archive HEAD LICENSE README.md CHANGELOG.md docs examples deploy | tar -x -C "$stage/$name"

	# The binary holds these modules' code, so their licences go with it.
	go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}' ./cmd/fanlog | sort -u |
		while read -r module folder; do
			mkdir -p "$stage/$name/licenses/$module"
			find "$folder" -maxdepth 1 -type f \( -iname 'licen[sc]e*' -o -iname 'copying*' -o -iname 'notice*' \) \
				-exec install -m 644 {} "$stage/$name/licenses/$module" \;
		done

	mkdir -p "$stage/$name/licenses/preact"
	install -m 644 internal/door/console/assets/js/preact/LICENSE.txt "$stage/$name/licenses/preact"

	tar -czf "dist/$name.tar.gz" -C "$stage" "$name"
	rm -r "${stage:?}/$name"
	echo "dist/$name.tar.gz"
done

cd dist
if command -v sha256sum >/dev/null; then sum=(sha256sum); else sum=(shasum -a 256); fi
"${sum[@]}" "fanlog-$version"-*.tar.gz >SHA256SUMS
