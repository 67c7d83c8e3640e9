# shellcheck shell=bash disable=SC2154
# Finds or fetches oneDNN 3.x. Source common.sh first.

onednn_spec='onednn=3.13.4=omp*'
onednn_prefix=$deps/onednn

system_has_onednn() {
    printf '#include <dnnl.h>\n#if DNNL_VERSION_MAJOR != 3\n#error\n#endif\n' |
        "${CC:-cc}" -E -x c - >/dev/null 2>&1
}

# conda-forge's oneDNN needs a newer libstdc++ than many systems have, and would fail to load into
# a process that already holds the system's, as Python does after importing NumPy. So its own copy
# gets a private name. The files are hard links into conda's cache: never patch them in place.
isolate_libstdcxx() {
    local private=libstdc++-tarn.so.6 lib=$onednn_prefix/lib dnnl
    dnnl=$(realpath "$lib/libdnnl.so")
    patchelf --set-soname "$private" --output "$lib/$private" "$lib/libstdc++.so.6" &&
        patchelf --replace-needed libstdc++.so.6 "$private" --output "$dnnl.new" "$dnnl" &&
        mv "$dnnl.new" "$dnnl"
}

fetch_onednn() {
    local tool stamp=$onednn_prefix/installed.txt
    [[ -f $stamp && $(<"$stamp") == "$onednn_spec" ]] && return
    for tool in micromamba mamba conda; do
        have "$tool" || continue
        say "Installing $onednn_spec from conda-forge with $tool"
        rm -rf "$onednn_prefix"
        if "$tool" create --yes --quiet --prefix "$onednn_prefix" --override-channels \
            --channel conda-forge "$onednn_spec" >&2 && isolate_libstdcxx; then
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
        say "Every operator still works, but convolutions and matrix products, and so most"
        say "networks, run much slower. Install oneDNN 3.x, or micromamba, mamba or conda,"
        say "and run this again."
    fi
}
