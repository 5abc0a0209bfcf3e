# shellcheck shell=bash
# Aodh asks Gnocchi whether it could evaluate an alarm. No measure is ever processed, so the API is enough.
declare_project gnocchi extra gnocchi

spawn_gnocchi() { spawn_api gnocchi gnocchi gnocchi.wsgi.api 1; }

prepare_gnocchi() { manage gnocchi gnocchi-upgrade; }

seed_gnocchi() { seed gnocchi; }

bring_up_gnocchi() {
    once prepare_gnocchi
    run_project gnocchi
    once seed_gnocchi
}
