# shellcheck shell=sh
# Downloads Debian packages and sources from the host's mirrors, without installing them.

# The host's Debian repositories, or if DEBIAN_SUITE is set, that suite on the host's mirror.
# shellcheck disable=SC2016 # apt expands these
list_repositories() {
    if [ -n "${DEBIAN_SUITE:-}" ]; then
        keyring=/usr/share/keyrings/debian-archive-keyring.gpg
        apt-get indextargets --format "[signed-by=$keyring] \$(REPO_URI) $DEBIAN_SUITE main" \
            'Label: Debian'
    else
        apt-get indextargets --format '$(REPO_URI) $(RELEASE) $(COMPONENT)' 'Origin: Debian'
    fi | sort -u
}

# debian_apt ARCHITECTURE APT-GET-ARG...: apt-get with private lists, including source packages.
debian_apt() (
    # One state directory per uid, because tests run as root.
    state=$PATCHD_CACHE/apt-$(id -u)/$1${DEBIAN_SUITE:+-$DEBIAN_SUITE}
    architecture=$1
    shift
    mkdir -p "$state/lists/partial" "$state/archives/partial"
    exec 8>"$state/busy"
    flock 8
    : >"$state/status"
    list_repositories | sed 's/.*/deb &\ndeb-src &/' >"$state/sources.list"
    if [ ! -s "$state/sources.list" ]; then
        echo "apt knows no Debian mirror yet: run apt-get update" >&2
        exit 1
    fi
    apt-get -qq -o Dir::Etc::sourcelist="$state/sources.list" -o Dir::Etc::sourceparts=- \
        -o Dir::State::lists="$state/lists" -o Dir::State::status="$state/status" \
        -o Dir::Cache="$state" -o APT::Sandbox::User="$(id -un)" \
        -o APT::Architecture="$architecture" -o APT::Architectures="$architecture" "$@"
)

# unpack_packages ARCHITECTURE PACKAGE...: into the current directory. Adds to its file `versions`.
unpack_packages() (
    architecture=$1
    shift
    debian_apt "$architecture" download "$@"
    for package in ./*.deb; do
        dpkg-deb --extract "$package" .
        dpkg-deb --show "$package" >>versions
        rm "$package"
    done
)
