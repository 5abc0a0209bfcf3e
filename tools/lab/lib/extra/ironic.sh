# shellcheck shell=bash
declare_project ironic extra ironic ironic-conductor

spawn_ironic() {
    case $1 in
        ironic) spawn_api ironic ironic ironic.wsgi.api 1 ;;
        *) spawn_worker "$1" ironic "$1" ;;
    esac
}

prepare_ironic() { manage ironic ironic-dbsync create_schema; }

bring_up_ironic() {
    once prepare_ironic
    run_project ironic
    seed ironic
}
