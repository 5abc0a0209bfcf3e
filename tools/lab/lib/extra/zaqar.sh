# shellcheck shell=bash
# Zaqar can keep its messages only in Redis, MongoDB or Swift.
declare_project zaqar extra zaqar-redis zaqar

spawn_zaqar() {
    case $1 in
        zaqar) spawn_api zaqar zaqar zaqar.transport.wsgi.app 1 ;;
        *) spawn "$1" redis-server --bind 127.0.0.1 --port "$LAB_PORT_ZAQAR_REDIS" --dir "$LAB_DATA/zaqar" --appendonly yes ;;
    esac
}

bring_up_zaqar() {
    install_system_packages redis-server
    run_services zaqar-redis
    run_project zaqar
}
