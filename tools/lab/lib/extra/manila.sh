# shellcheck shell=bash
declare_project manila extra manila manila-scheduler manila-share

spawn_manila() {
    case $1 in
        manila) spawn_api manila manila manila.wsgi.api 1 ;;
        *) spawn_worker "$1" manila "$1" ;;
    esac
}

prepare_manila() { manage manila manila-manage db sync; }

bring_up_manila() {
    any_running neutron || bring_up_cloud
    once prepare_manila
    run_project manila
    seed manila
}
