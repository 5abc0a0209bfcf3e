# shellcheck shell=bash
declare_project octavia extra octavia octavia-worker

spawn_octavia() {
    case $1 in
        octavia) spawn_api octavia octavia octavia.wsgi.api 1 ;;
        *) spawn_worker "$1" octavia "$1" ;;
    esac
}

# The worker signs a certificate for each amphora, though none boots.
prepare_octavia() {
    mkdir -p "$LAB_DATA/octavia"
    logged octavia-setup openssl req -x509 -newkey rsa:2048 -days 3650 -subj /CN=lab -passout "pass:$LAB_PASSWORD" \
        -keyout "$LAB_DATA/octavia/ca.key" -out "$LAB_DATA/octavia/ca.pem"
    manage octavia octavia-db-manage upgrade head
}

bring_up_octavia() {
    any_running neutron || bring_up_cloud
    once prepare_octavia
    run_project octavia
}
