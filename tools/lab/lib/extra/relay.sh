# shellcheck shell=bash
# Tacker and Horizon take Heat's address from the catalog. A login through this relay gets the port for Stoker instead.
declare_project relay main relay

spawn_relay() {
    spawn relay python -m lab_relay "$LAB_PORT_RELAY" "$LAB_PORT_KEYSTONE" "$LAB_PORT_HEAT_API" "$LAB_PORT_STOKER"
}

bring_up_relay() { run_project relay; }
