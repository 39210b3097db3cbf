#!/usr/bin/env bash
# Builds an archive for each platform, a Debian package for each of Linux's, and their SHA256SUMS, in ./dist.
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
umask 022
built=()

# unlink_sources turns each link to a file that a release lacks into its text and the file's path.
unlink_sources() {
	# shellcheck disable=SC2016 # the variables are Perl's
	find "$1" -name '*.md' -exec env RELEASE="$1" perl -0777 -MCwd=abs_path -MFile::Basename -MFile::Spec -pi -e '
		my $folder = dirname(File::Spec->abs2rel($ARGV, $ENV{RELEASE}));
		s{\[([^][]+)\]\(([^)#]+)[^)]*\)}{
			my ($link, $text, $path) = ($&, $1, "$folder/$2");
			my $lacking = -e $path && !-e "$ENV{RELEASE}/$path" && "`" . File::Spec->abs2rel(abs_path($path)) . "`";
			!$lacking ? $link : $text eq $lacking ? "$text in the source" : "$text ($lacking in the source)"
		}ge' {} +
}

for platform; do
	export GOOS=${platform%/*} GOARCH=${platform#*/}
	go build -buildvcs=true -trimpath -ldflags=-s -o "$stage/new/" ./cmd/fanlog

	# Go stamps the binary with the commit's tag, or else with its time and hash.
	version=$(go version -m "$stage"/new/fanlog* | awk '$1 == "mod" { print $3 }')
	name=fanlog-$version-$GOOS-$GOARCH
	mv "$stage/new" "$stage/$name"
	git -c tar.umask=022 archive HEAD LICENSE README.md CHANGELOG.md docs examples deploy | tar -x -C "$stage/$name"
	unlink_sources "$stage/$name"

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
	built+=("$name.tar.gz")
	if [[ $platform == linux/amd64 || $platform == linux/arm64 ]]; then
		if command -v dpkg-deb >/dev/null; then
			built+=("$(deploy/debian/build.sh "$stage/$name" "$version" "$GOARCH" dist)")
		else
			echo "there is no dpkg-deb, so $platform gets no Debian package" >&2
		fi
	fi
	rm -r "${stage:?}/$name"
done

cd dist
if command -v sha256sum >/dev/null; then sum=(sha256sum); else sum=(shasum -a 256); fi
"${sum[@]}" "${built[@]}" >SHA256SUMS
printf 'dist/%s\n' "${built[@]}"
