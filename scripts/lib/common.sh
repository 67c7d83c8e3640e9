# shellcheck shell=bash
# Shared by the scripts: where things live, and how what is missing gets installed.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
deps=$(realpath -m "${TARN_DEPS:-$root/.deps}")
venv=$deps/venv

# ONNX Runtime and the Hugging Face libraries send usage statistics unless told not to.
export ORT_DISABLE_TELEMETRY=1 HF_HUB_DISABLE_TELEMETRY=1

say() {
    printf '==> %s\n' "$*" >&2
}

die() {
    printf '%s: %s\n' "$(basename "$0")" "$*" >&2
    exit 1
}

have() {
    command -v "$1" >/dev/null
}

# Answers -h and --help with the calling script's opening comment.
offer_help() {
    case ${1:-} in -h | --help)
        sed -n '2,/^[^#]/s/^# \?//p' "$0"
        exit 0
        ;;
    esac
}

# Splits "[BUILD_DIR] [CMAKE_ARG...]" into $build and $cmake_args.
# shellcheck disable=SC2034
parse_build_args() {
    build=$root/build
    if (($#)) && [[ $1 != -* ]]; then
        build=$(realpath -m "$1")
        shift
    fi
    cmake_args=("$@")
}

# Runs a command while no other script is installing into $deps.
locked() {
    mkdir -p "$deps"
    (
        flock 9
        "$@"
    ) 9>"$deps/lock"
}

# Installs the Debian packages that are missing. Other systems get the list and a chance to build.
need_packages() {
    if ! have apt-get; then
        say "No apt-get here. If a step fails, install your system's versions of: $*"
        return
    fi
    local package missing=() apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq)
    for package; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    if ((EUID != 0)); then
        have sudo || die "ask an administrator to run: apt-get install ${missing[*]}"
        apt=(sudo "${apt[@]}")
    fi
    say "Installing ${missing[*]}"
    "${apt[@]}" update >&2 || say "Could not update the package lists; trying the old ones"
    "${apt[@]}" -o DPkg::Lock::Timeout=300 install --no-install-recommends "${missing[@]}" >&2
}

need_build_packages() {
    need_packages build-essential cmake ninja-build pkg-config python3-venv \
        libprotobuf-c-dev protobuf-c-compiler libcriterion-dev libjansson-dev libstb-dev \
        libmicrohttpd-dev libnghttp2-dev zlib1g-dev libzip-dev libpcre2-dev libsleef-dev \
        libdlpack-dev python3-dev
}

# install_requirements VENV NAME: installs scripts/requirements/NAME.txt, unless that is done.
install_requirements() {
    local folder=$1 file=$root/scripts/requirements/$2.txt stamp=$1/installed-$2.txt
    if [[ ! -x $folder/bin/python || ! -x $folder/bin/pip ]]; then
        python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))' ||
            die "Python 3.11 or newer is needed as python3"
        python3 -m venv --clear "$folder"
    fi
    cmp -s "$file" "$stamp" && return
    say "Installing the Python packages of ${file#"$root"/}"
    "$folder/bin/python" -m pip install --quiet --requirement "$file" >&2
    cp "$file" "$stamp"
}

need_requirements() {
    locked install_requirements "$venv" "$1"
}

# Sets $peers to a Python that has PyTorch, ONNX Runtime and OpenVINO (several GB).
# shellcheck disable=SC2034
need_peers() {
    peers=${TARN_PEERS_PYTHON:-}
    [[ -z $peers ]] || return 0
    need_packages python3-venv
    locked install_requirements "$deps/peers" peers
    peers=$deps/peers/bin/python
}

# Points Python at the checkout's package and at $TARN_LIBRARY, which is built if not given.
need_library() {
    if [[ -z ${TARN_LIBRARY:-} ]]; then
        "$root/scripts/build" >&2
        TARN_LIBRARY=$root/build/libtarn.so
    fi
    export TARN_LIBRARY PYTHONPATH=$root:$root/python
}
