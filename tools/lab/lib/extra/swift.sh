# shellcheck shell=bash
declare_project swift extra swift-account swift-container swift-object swift

spawn_swift() {
    local server=${1#swift-}
    [[ $1 != swift ]] || server=proxy
    spawn "$1" "swift-$server-server" --verbose "$LAB_ETC/swift-$server.conf"
}

# One replica, on one disk.
prepare_swift() {
    local ring builder
    mkdir -p "$LAB_DATA/swift/disks/disk"
    for ring in account container object; do
        builder=$LAB_DATA/swift/$ring.builder
        rm -f "$builder"
        in_venv swift swift-ring-builder "$builder" create 4 1 1
        in_venv swift swift-ring-builder "$builder" add "r1z1-127.0.0.1:$(port_of "swift-$ring")/disk" 1
        in_venv swift swift-ring-builder "$builder" rebalance
    done
}

bring_up_swift() {
    cp "$LAB_ETC/swift.conf" "$LAB_DATA/swift/swift.conf"
    once prepare_swift
    run_project swift
}
