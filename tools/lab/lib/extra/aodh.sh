# shellcheck shell=bash
# The listener evaluates event alarms, and the notifier calls their actions. Nothing evaluates the other alarms.
declare_project aodh extra aodh aodh-listener aodh-notifier

spawn_aodh() {
    case $1 in
        aodh) spawn_api aodh aodh aodh.wsgi.api 1 ;;
        *) spawn_worker "$1" aodh "$1" ;;
    esac
}

prepare_aodh() { manage aodh aodh-dbsync; }

bring_up_aodh() {
    any_running gnocchi || bring_up_optional gnocchi
    once prepare_aodh
    run_project aodh
}

cmd_event() {
    (($# >= 2)) || die "usage: lab event TYPE PROJECT_ID [TRAIT=VALUE...]"
    in_venv aodh python -m lab_event "$LAB_AMQP" "$@"
}
