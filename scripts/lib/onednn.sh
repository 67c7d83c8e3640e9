# shellcheck shell=bash disable=SC2154
# Finds or fetches oneDNN 3.x. Source common.sh first.

onednn_spec='onednn=3.13.4=omp*'
onednn_prefix=$deps/onednn

system_has_onednn() {
    printf '#include <dnnl.h>\n#if DNNL_VERSION_MAJOR != 3\n#error\n#endif\n' |
        "${CC:-cc}" -E -x c - >/dev/null 2>&1
}

# conda-forge's oneDNN comes with a newer libstdc++ than many systems have, and would fail to load
# into a process that already holds the system's, as Python does after importing NumPy. A second
# copy under a private name loads, but the two share their locale ids and crash in iostreams. So
# oneDNN is made to use the system's runtimes, unless those are too old for it altogether.
use_system_runtimes() {
    local lib=$onednn_prefix/lib aside=$onednn_prefix/unused
    python3 "$root/scripts/lib/rebind_onednn.py" "$lib/libdnnl.so" || return
    mkdir -p "$aside"
    find "$lib" -mindepth 1 -maxdepth 1 -name 'lib*' ! -name 'libdnnl*' -exec mv -t "$aside" {} +
    python3 -c 'import ctypes, sys; ctypes.CDLL(sys.argv[1])' "$lib/libdnnl.so" ||
        mv "$aside"/* "$lib"
}

fetch_onednn() {
    local tool stamp=$onednn_prefix/installed.txt
    [[ -f $stamp && $(<"$stamp") == "$onednn_spec" ]] && return
    for tool in micromamba mamba conda; do
        have "$tool" || continue
        say "Installing $onednn_spec from conda-forge with $tool"
        rm -rf "$onednn_prefix"
        if "$tool" create --yes --quiet --prefix "$onednn_prefix" --override-channels \
            --channel conda-forge "$onednn_spec" >&2 && use_system_runtimes; then
            echo "$onednn_spec" >"$stamp"
            return
        fi
    done
    rm -rf "$onednn_prefix"
    return 1
}

# Sets $onednn_args to the CMake arguments for the best oneDNN to be had.
# shellcheck disable=SC2034
choose_onednn() {
    if system_has_onednn; then
        onednn_args=(-DTARN_ONEDNN=ON -DTARN_ONEDNN_ROOT=)
    elif locked fetch_onednn; then
        onednn_args=(-DTARN_ONEDNN=ON "-DTARN_ONEDNN_ROOT=$onednn_prefix")
    else
        onednn_args=(-DTARN_ONEDNN=OFF)
        say "Building WITHOUT oneDNN: the system has no version 3.x, and none could be fetched."
        say "Every operator still works, on Tarn's own kernels. Those are tuned for AVX2 only, so"
        say "networks may run slower on other CPUs, and ConvTranspose, Einsum and recurrent layers"
        say "run much slower on all. Install oneDNN 3.x, or micromamba, mamba or conda, and run"
        say "this again."
    fi
}
