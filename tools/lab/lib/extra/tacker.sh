# shellcheck shell=bash
declare_project tacker tacker tacker tacker-conductor

spawn_tacker() {
    local command=("$1")
    [[ $1 != tacker ]] || command=(tacker-server)
    [[ -z ${LAB_TACKER_ROLLBACK:-} ]] || command=(OS_V2_VNFM__ENABLE_ROLLBACK_STACK=true "${command[@]}")
    spawn_worker "$1" tacker "${command[@]}"
}

# The wheel lacks the samples.
fetch_tacker_source() {
    local wanted
    wanted=$(grep '^tacker==' "$LAB_SRC/requirements/tacker.txt")
    [[ $(cat "$LAB_TACKER_SOURCE/fetched" 2>/dev/null) != "$wanted" ]] || return 0
    say "fetching Tacker's samples"
    rm -rf "$LAB_TACKER_SOURCE"
    logged install "$LAB_BIN/python" -m pip download --no-deps --no-binary tacker --dest "$LAB_TACKER_SOURCE" "$wanted"
    tar -xf "$LAB_TACKER_SOURCE"/tacker-*.tar.gz -C "$LAB_TACKER_SOURCE" --strip-components 1
    echo "$wanted" >"$LAB_TACKER_SOURCE/fetched"
}

prepare_tacker() {
    mkdir -p "$LAB_DATA"/tacker/{packages,store}
    manage tacker tacker-db-manage upgrade head
}

seed_nfv() { seed nfv; }

bring_up_tacker() {
    any_running heat-api || bring_up_heat
    any_running nova || bring_up_cloud
    bring_up_relay
    fetch_tacker_source
    once_in_parallel prepare_tacker seed_nfv
    run_project tacker
}
