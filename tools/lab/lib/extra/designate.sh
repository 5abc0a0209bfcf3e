# shellcheck shell=bash
declare_project designate extra designate-central designate-mdns designate-worker designate-producer designate

spawn_designate() {
    case $1 in
        designate) spawn_api designate designate designate.wsgi.api 1 "OS_DESIGNATE_CONFIG_DIR=$LAB_EXTRA/etc/designate" ;;
        *) spawn_worker "$1" designate "$1" ;;
    esac
}

prepare_designate() { manage designate designate-manage database sync; }

add_designate_pool() { manage designate designate-manage pool update --file "$LAB_ETC/designate-pools.yaml"; }

bring_up_designate() {
    once prepare_designate
    run_services designate-central designate-mdns
    once add_designate_pool
    run_project designate
}
